//! The types through which rustc's inference reaches a function's description.
//!
//! A staged function's witness passes values through [`Slot`]s and never runs. Each slot, its type
//! now inferred, is then turned into a [`Site`] outside the witness.

use std::marker::PhantomData;
use std::ops::Deref;

use lagotto_ir::Effects;

use crate::syntax::{Constant, Site};
use crate::types::value_type;
use crate::{Body, Callee, Function, Stage};

/// What a twin returns: the function's result, and a marker that leads to its description.
#[repr(transparent)]
pub struct Call<R, Marker>(pub R, pub PhantomData<Marker>);

/// Keeps the type that a call's context expects from reaching the twin, which would stop the
/// result from being coerced.
pub trait Called {
    type Result;
    type Marker;
}

impl<R, Marker> Called for Call<R, Marker> {
    type Result = R;
    type Marker = Marker;
}

/// A const parameter, as a type.
pub struct Number<const N: usize>;

/// Implemented by a type for each of its own functions.
pub trait Defines<const NAME: u64, Generics> {
    fn describe() -> Function;
}

/// Implemented by the marker of a trait's method for each type that has the trait.
pub trait MethodOf<T: ?Sized> {
    fn callee() -> Callee;
}

/// A `dyn` of a staged trait.
pub trait Object {}

/// Like [`MethodOf`], for the objects of the method's trait and of its subtraits.
pub trait VirtualOn<T: ?Sized> {
    fn describe() -> Function;
}

/// The marker of a type's own function.
pub struct Defined<T: ?Sized, const NAME: u64, Generics>(PhantomData<T>, PhantomData<Generics>);

/// The marker of a trait's method on a known type.
pub struct OnType<Method, T>(PhantomData<(Method, T)>);

/// The marker of a method of a trait that has objects; the receiver's type finds the `impl`.
pub struct ByReceiver<Method>(PhantomData<Method>);

/// Finds what a marker means for a receiver. rustc infers `Steps`, the dereferences it took.
#[diagnostic::on_unimplemented(
    message = "cannot tell which `impl` this call on `{Receiver}` means",
    note = "call a trait's method as `receiver.method(..)`, on a `Stage` type or an object of a staged trait"
)]
pub trait Resolve<Receiver: ?Sized, Steps> {
    fn callee() -> Callee;
}

impl<R: ?Sized, T: Defines<NAME, G> + ?Sized, const NAME: u64, G> Resolve<R, ()>
    for Defined<T, NAME, G>
{
    fn callee() -> Callee {
        T::describe
    }
}

impl<R: ?Sized, M: MethodOf<T>, T> Resolve<R, ()> for OnType<M, T> {
    fn callee() -> Callee {
        M::callee()
    }
}

impl<R: ?Sized, M: MethodOf<R>> Resolve<R, ()> for ByReceiver<M> {
    fn callee() -> Callee {
        M::callee()
    }
}

/// The last of the `Steps` to an object.
pub struct Dispatch;

impl<R: Object + ?Sized, M: VirtualOn<R>> Resolve<R, Dispatch> for ByReceiver<M> {
    fn callee() -> Callee {
        M::describe
    }
}

impl<R: Deref + ?Sized, M, Steps> Resolve<R, (Steps,)> for ByReceiver<M>
where
    Self: Resolve<R::Target, Steps>,
{
    fn callee() -> Callee {
        <Self as Resolve<R::Target, Steps>>::callee()
    }
}

pub fn callee_of<R, M: Resolve<(), ()>>(_: impl FnOnce() -> Call<R, M>) -> Callee {
    M::callee()
}

/// A `From` that staged code can follow. `#[staged] impl From<..>` gives it.
#[diagnostic::on_unimplemented(
    message = "`impl From<{T}> for {Self}` needs `#[staged]` or `#[boundary]`"
)]
pub trait StagedFrom<T>: From<T> {
    /// `None` if the words stay as they are.
    fn conversion() -> Option<Callee>;
}

impl<T> StagedFrom<T> for T {
    fn conversion() -> Option<Callee> {
        None
    }
}

/// Stands in for the unstable trait behind `?`.
pub trait Try: Sized {
    type Output;
    type Residual;

    fn branch(self) -> Result<Self::Output, Self::Residual> {
        never()
    }
}

pub trait FromResidual<Residual> {
    fn conversion() -> Option<Callee>;
}

impl<T> Try for Option<T> {
    type Output = T;
    type Residual = Option<()>;
}

impl<T, E> Try for Result<T, E> {
    type Output = T;
    type Residual = Result<(), E>;
}

impl<T> FromResidual<Option<()>> for Option<T> {
    fn conversion() -> Option<Callee> {
        None
    }
}

impl<T, E, F: StagedFrom<E>> FromResidual<Result<(), E>> for Result<T, F> {
    fn conversion() -> Option<Callee> {
        F::conversion()
    }
}

/// A tuple of arguments for `F`.
pub trait Spread<F, R> {
    fn spread(self, function: F) -> R;
}

impl<F: FnOnce() -> R, R> Spread<F, R> for () {
    #[inline(always)]
    fn spread(self, function: F) -> R {
        function()
    }
}

impl<A, F: FnOnce(A) -> R, R> Spread<F, R> for (A,) {
    #[inline(always)]
    fn spread(self, function: F) -> R {
        function(self.0)
    }
}

pub struct Slot<A: ?Sized, B = ()>(PhantomData<A>, PhantomData<B>);

impl<A: ?Sized, B> Clone for Slot<A, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: ?Sized, B> Copy for Slot<A, B> {}

impl<A: ?Sized, B> Slot<A, B> {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Slot(PhantomData, PhantomData)
    }

    pub fn receiver(self, receiver: &A) -> &A {
        receiver
    }

    pub fn method<C: Called<Marker = B>>(self, _: C) -> C::Result {
        never()
    }

    pub fn callee_site<Steps>(self) -> Site
    where
        B: Resolve<A, Steps>,
    {
        Site::Callee(B::callee())
    }
}

impl<B> Slot<(), B> {
    pub fn function<C: Called<Marker = B>>(self, _: C) -> C::Result {
        never()
    }
}

impl<A> Slot<A> {
    pub fn see(self, value: A) -> A {
        value
    }
}

impl<A, B> Slot<A, B> {
    pub fn type_site(self) -> Site
    where
        A: Stage,
    {
        Site::Type(value_type::<A>())
    }

    pub fn constant(self, value: B) -> A
    where
        B: FnOnce() -> A,
    {
        value()
    }

    pub fn constant_site(self) -> Site
    where
        A: Stage,
        B: FnOnce() -> A,
    {
        value_type::<A>();
        Site::Constant(Constant::of(&conjure::<B>()()))
    }

    pub fn constructor(self, constructor: B) -> B {
        constructor
    }

    pub fn constructed(self, value: A) -> A {
        value
    }

    pub fn constructor_site(self) -> Site
    where
        A: Stage,
    {
        Site::Constructor(value_type::<A>(), std::any::type_name::<B>())
    }

    pub fn residual(self, _: B) -> A {
        never()
    }

    pub fn residual_site(self) -> Site
    where
        A: Stage + FromResidual<B>,
    {
        Site::Residual(value_type::<A>(), A::conversion())
    }
}

impl<Captures, R, F> Slot<(Captures, R), F> {
    pub fn outside(self, captures: Captures, code: F) -> R
    where
        F: FnOnce(Captures) -> R,
    {
        code(captures)
    }

    pub fn outside_site(self) -> Site
    where
        Captures: Stage,
        R: Stage,
        F: FnOnce(Captures) -> R,
    {
        Site::Callee(|| Function {
            owner: "",
            name: "outside!",
            file: "",
            line: 0,
            parameters: vec![Some(value_type::<Captures>())],
            result: value_type::<R>(),
            // SAFETY: the caller of `native` passes the captures, and room for the result.
            native: Some(|words| unsafe { conjure::<F>()(Captures::read(words)).write(words) }),
            body: Body::Boundary(Effects::Any),
        })
    }
}

/// A closure from the witness, where it was never made.
fn conjure<F>() -> F {
    const { assert!(size_of::<F>() == 0, "this staged code uses a variable that it cannot see") };
    // SAFETY: a closure that captures nothing has one value, of no bytes.
    unsafe { std::mem::zeroed() }
}

pub fn never<T>() -> T {
    unreachable!("a witness never runs")
}

#[track_caller]
pub fn fail(message: std::fmt::Arguments) -> ! {
    panic!("{message}")
}

/// The native form of `outside!`, out of the hot path's way.
#[cold]
#[inline(never)]
pub fn outside<Captures, R>(captures: Captures, code: impl FnOnce(Captures) -> R) -> R {
    code(captures)
}
