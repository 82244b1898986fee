//! Where a class's instances keep their fields.

use lagotto::{Opaque, Stage, staged};
use lagotto_classfile::{Access, ClassFile, Kind};

use super::Class;
use crate::heap::references::{REFERENT, Strength};
use crate::heap::{ELEMENTS, FIELDS};
use crate::value::with_type;

/// Their instances begin with a record of the VM's own.
const CLASSES_WITH_RECORDS: [&str; 6] = [
    "java/lang/Class",
    "java/lang/ClassLoader",
    "java/lang/Thread",
    "java/lang/invoke/CallSite",
    "java/lang/invoke/MemberName",
    "java/lang/invoke/ResolvedMethodName",
];

#[derive(Default, Stage)]
pub struct Layout {
    /// Where a subclass's fields may begin.
    end: usize,
    /// The offsets of the strong references.
    pub references: Box<[u32]>,
    pub strength: Opaque<Option<Strength>>,
    pub has_finalizer: bool,
    pub is_of_mirrors: bool,
    pub is_of_member_names: bool,
    /// Zero unless it is an array.
    pub element_size: usize,
    pub has_reference_elements: bool,
    /// What `bastore` keeps of a value.
    pub byte_mask: i32,
}

#[staged]
impl Layout {
    #[inline(always)]
    pub fn size(&self) -> usize {
        (self.end + 7) & !7
    }
}

fn size_of_kind(kind: Kind) -> usize {
    with_type!(kind, T => size_of::<T>())
}

impl Layout {
    pub(super) fn of_array(element: Kind) -> Layout {
        Layout {
            element_size: size_of_kind(element),
            has_reference_elements: element == Kind::Reference,
            byte_mask: if element == Kind::Boolean { 1 } else { -1 },
            ..Layout::default()
        }
    }

    /// Also gives each field's offset. That of a static one is into an array: one for the
    /// references and another for the rest.
    pub(super) fn of(
        file: &ClassFile,
        parent: Option<&Class>,
        is_boot: bool,
    ) -> (Layout, Vec<u32>) {
        let inherited = parent.map(|it| &it.layout);
        let mut end = inherited.map_or(FIELDS, |it| it.end);
        let mut references = inherited.map_or(Vec::new(), |it| it.references.to_vec());
        if is_boot && CLASSES_WITH_RECORDS.contains(&file.name()) {
            references.push(end as u32);
            end += 8;
        }

        let mut offsets = vec![0; file.fields.len()];
        let mut static_ends = [ELEMENTS; 2];
        // By the logarithm of their size, and last first.
        let mut waiting: [Vec<(usize, Kind)>; 4] = Default::default();
        for (index, field) in file.fields.iter().enumerate().rev() {
            let kind = Kind::of(file.descriptor_of(field));
            if field.access.contains(Access::STATIC) {
                let end = &mut static_ends[usize::from(kind == Kind::Reference)];
                offsets[index] = *end as u32;
                *end += 8;
            } else {
                waiting[size_of_kind(kind).ilog2() as usize].push((index, kind));
            }
        }
        // The largest field that is aligned goes next, which fills any gap that the parent left.
        while waiting.iter().any(|it| !it.is_empty()) {
            let aligned = waiting.iter_mut().take(end.trailing_zeros() as usize + 1);
            let Some((index, kind)) = aligned.rev().find_map(Vec::pop) else {
                end += 1;
                continue;
            };
            offsets[index] = end as u32;
            references.extend((kind == Kind::Reference).then_some(end as u32));
            end += size_of_kind(kind);
        }

        let strength = match file.name() {
            "java/lang/ref/SoftReference" if is_boot => Some(Strength::Soft),
            "java/lang/ref/WeakReference" if is_boot => Some(Strength::Weak),
            "java/lang/ref/PhantomReference" if is_boot => Some(Strength::Phantom),
            _ => inherited.and_then(|it| it.strength.0),
        };
        references.retain(|&offset| strength.is_none() || offset as usize != REFERENT);
        let inherits_finalizer = inherited.is_some_and(|it| it.has_finalizer);
        let layout = Layout {
            end,
            references: references.into(),
            strength: Opaque(strength),
            is_of_mirrors: is_boot && file.name() == "java/lang/Class",
            is_of_member_names: is_boot && file.name() == "java/lang/invoke/MemberName",
            has_finalizer: finalizer_does_something(file).unwrap_or(inherits_finalizer),
            ..Layout::default()
        };
        (layout, offsets)
    }
}

/// `None` if the class declares none.
fn finalizer_does_something(file: &ClassFile) -> Option<bool> {
    let mut methods = file.methods.iter();
    let method =
        methods.find(|it| file.name_of(it) == "finalize" && file.descriptor_of(it) == "()V")?;
    Some(file.code_of(method).ok().flatten().is_none_or(|code| code.bytes.len() > 1))
}
