//! Reads and writes of fields.

use std::marker::PhantomData;

use lagotto::{Frame, Gc, Stage, staged};
use lagotto_classfile::Access;

use super::{Expression, Link, Operand};
use crate::class::Field;
use crate::heap::Object;
use crate::throw::throw;
use crate::value::{Fallible, Outcome, VOID, Value};

#[derive(Stage)]
pub struct GetField<'a, T> {
    pub object: Operand<'a>,
    pub link: Link<Field>,
    pub ty: PhantomData<T>,
}

#[derive(Stage)]
pub struct PutField<'a, T> {
    pub object: Operand<'a>,
    pub value: Operand<'a>,
    pub link: Link<Field>,
    pub ty: PhantomData<T>,
}

#[derive(Stage)]
pub struct GetStatic<T> {
    pub link: Link<Field>,
    pub ty: PhantomData<T>,
}

#[derive(Stage)]
pub struct PutStatic<'a, T> {
    pub value: Operand<'a>,
    pub link: Link<Field>,
    pub ty: PhantomData<T>,
}

#[staged]
impl<T: Value> Expression for GetField<'_, T> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let object = self.object.get(frame)?;
        let field = self.link.get(frame, || self.link.resolve_field(false, false))?;
        Ok(field.load::<T>(self.link.site.non_null(frame, object)?).word())
    }

    fn has_stable_elements(&self) -> bool {
        self.link.known().is_some_and(|field| field.has_stable_elements)
    }
}

#[staged]
impl<T: Value> Expression for PutField<'_, T> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let object = self.object.get(frame)?;
        let value: T = self.value.get(frame)?;
        let field = self.link.get(frame, || self.link.resolve_field(false, true))?;
        field.store(self.link.site.non_null(frame, object)?, value);
        Ok(VOID)
    }
}

#[staged]
impl<T: Value> Expression for GetStatic<T> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let field = self.link.get(frame, || self.link.resolve_field(true, false))?;
        Ok(field.load::<T>(self.link.holder(frame, field)?).word())
    }

    fn has_stable_elements(&self) -> bool {
        self.link.known().is_some_and(|field| field.has_stable_elements)
    }
}

#[staged]
impl<T: Value> Expression for PutStatic<'_, T> {
    fn evaluate(&self, frame: Frame) -> Outcome {
        let value: T = self.value.get(frame)?;
        let field = self.link.get(frame, || self.link.resolve_field(true, true))?;
        field.store(self.link.holder(frame, field)?, value);
        Ok(VOID)
    }
}

#[staged]
impl Link<Field> {
    #[inline(always)]
    fn holder(&self, frame: Frame, field: Gc<Field>) -> Fallible<Object> {
        self.site.initialize(frame, field.class)?;
        Ok(field.holder.get())
    }

    #[boundary]
    #[cold]
    fn resolve_field(&self, is_static: bool, is_write: bool) -> Fallible<Gc<Field>> {
        let (method, user) = (self.site.position.method(), self.site.class());
        let field = user.resolve_field(self.index)?;
        let sort = if is_static { "static" } else { "non-static" };
        let name = || format!("{}.{}", field.class.java_name(), field.name());
        if field.is(Access::STATIC) != is_static {
            throw!(IncompatibleClassChangeError, "Expected {sort} field {}", name());
        }
        let is_initializing = method.name() == if is_static { "<clinit>" } else { "<init>" };
        if is_write
            && field.is(Access::FINAL)
            && (field.class != user || !is_initializing && user.file_version() >= 53)
        {
            let place = if field.class == user { "method" } else { "class" };
            throw!(
                IllegalAccessError,
                "Update to {sort} final field {} attempted from a different {place}",
                name()
            );
        }
        Ok(field)
    }
}
