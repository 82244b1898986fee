//! Making objects, testing their types and locking them; and constants that need linking.

use lagotto::{
    BranchProfile, Final, Frame, Gc, Once, Seen, Stage, Thrown, boundary, deoptimize, is_constant,
    staged,
};
use lagotto_classfile::{Index, Kind};

use super::{Expression, Link, Operand, Site, fault};
use crate::class::Class;
use crate::heap::{NULL, Object};
use crate::threads::monitor;
use crate::throw::{self, throw};
use crate::value::{Fallible, Outcome, VOID, Value, Word};

#[derive(Stage)]
pub struct New(pub Link<Class>);

#[staged]
impl Expression for New {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let class = self.0.get(frame, || self.resolve())?;
        self.0.site.initialize(frame, class)?;
        Ok(Object::new(class).word())
    }
}

#[boundary]
impl New {
    #[cold]
    fn resolve(&self) -> Fallible<Gc<Class>> {
        let class = self.0.resolve_class()?;
        if !class.is_concrete {
            throw!(InstantiationError, "{}", class.java_name());
        }
        Ok(class)
    }
}

/// Lets compiled code know an object's class, for as long as only one has been seen.
#[derive(Default, Stage)]
pub struct ClassProfile {
    only: Final<Option<Gc<Class>>>,
    has_seen_others: Final<bool>,
}

#[staged]
impl ClassProfile {
    #[inline(always)]
    pub fn class_of(&self, object: Object) -> Gc<Class> {
        let class = object.class();
        if self.has_seen_others.get() || is_constant(class) {
            return class;
        }
        match self.only.get() {
            Some(only) if only == class => return only,
            known => {
                deoptimize();
                self.has_seen_others.set(known.is_some());
                self.only.set(known.map_or(Some(class), |_| None));
            }
        }
        class
    }
}

/// Tests whether objects are of one class.
#[derive(Stage)]
pub struct TypeTest {
    pub link: Link<Class>,
    /// The first two classes that it meets.
    first: ClassProfile,
    second: ClassProfile,
    has_seen_null: BranchProfile,
}

impl TypeTest {
    pub fn new(link: Link<Class>) -> TypeTest {
        let (first, second, has_seen_null) = Default::default();
        TypeTest { link, first, second, has_seen_null }
    }
}

#[staged]
impl TypeTest {
    #[inline(always)]
    fn is_null(&self, object: Object) -> bool {
        if object.is_null() {
            self.has_seen_null.enter();
            return true;
        }
        false
    }

    /// `object` must not be null.
    #[inline(always)]
    pub fn passes(&self, frame: Frame, object: Object) -> Fallible<bool> {
        let wanted = self.link.class(frame)?;
        let (first, second) = (&self.first, &self.second);
        Ok(if wanted.is_quick_to_test_for() || second.has_seen_others.get() {
            object.class().is_subtype_of(wanted)
        } else if let Some(class) = first.only.get()
            && class != object.class()
        {
            second.class_of(object).is_subtype_of(wanted)
        } else {
            first.class_of(object).is_subtype_of(wanted)
        })
    }
}

#[derive(Stage)]
pub struct InstanceOf<'a>(pub Operand<'a>, pub TypeTest);

#[staged]
impl Expression for InstanceOf<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let object: Object = self.0.get(frame)?;
        Ok((!self.1.is_null(object) && self.1.passes(frame, object)?).word())
    }
}

#[derive(Stage)]
pub struct CheckCast<'a>(pub Operand<'a>, pub TypeTest);

#[staged]
impl Expression for CheckCast<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let object: Object = self.0.get(frame)?;
        if !self.1.is_null(object) && !self.1.passes(frame, object)? {
            let wanted = self.1.link.class(frame)?;
            return Err(self
                .1
                .link
                .site
                .raise(frame, fault::CAST, || wrong_class(object.class(), wanted)));
        }
        Ok(object.word())
    }
}

#[boundary]
#[cold]
fn wrong_class(class: Gc<Class>, wanted: Gc<Class>) -> Thrown {
    let (from, to, places) =
        (class.java_name(), wanted.java_name(), class.whereabouts_with(&wanted));
    throw::new(
        "java/lang/ClassCastException",
        Some(&format!("class {from} cannot be cast to class {to} {places}")),
    )
}

#[derive(Stage)]
pub struct Monitor<'a> {
    pub object: Operand<'a>,
    pub enters: bool,
    pub seen: Seen,
    pub site: Site,
}

#[staged]
impl Expression for Monitor<'_> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let object = self.site.non_null(frame, self.object.get(frame)?)?;
        self.site.mark(frame);
        if self.enters {
            monitor::enter(object, &self.seen)
        } else {
            monitor::exit(object, &self.seen)?
        }
        Ok(VOID)
    }
}

/// `ldc` of anything but a number.
#[derive(Stage)]
pub struct PoolConstant {
    site: Site,
    index: Index,
    is_reference: bool,
    /// In the first part if it is a reference, so that the collector sees it.
    value: Once<(Object, Word)>,
}

#[staged]
impl Expression for PoolConstant {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let Some(&(object, word)) = self.value.get() else {
            deoptimize();
            self.site.mark(frame);
            return self.resolve();
        };
        Ok(if self.is_reference { object.word() } else { word })
    }
}

impl PoolConstant {
    pub fn new(site: Site, index: Index, kind: Kind) -> PoolConstant {
        PoolConstant { site, index, is_reference: kind == Kind::Reference, value: Once::default() }
    }
}

#[boundary]
impl PoolConstant {
    #[cold]
    fn resolve(&self) -> Outcome {
        let word = self.site.class().resolve_constant(self.index)?;
        _ = self.value.set(if self.is_reference { (word.get(), VOID) } else { (NULL, word) });
        Ok(word)
    }
}
