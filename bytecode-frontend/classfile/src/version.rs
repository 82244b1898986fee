//! The major versions at which the format changed.

pub const JAVA_1_4: u16 = 48;
pub const JAVA_5: u16 = 49;
pub const JAVA_6: u16 = 50;
pub const JAVA_7: u16 = 51;
pub const JAVA_8: u16 = 52;
pub const JAVA_9: u16 = 53;
pub const JAVA_11: u16 = 55;
pub const JAVA_16: u16 = 60;
pub const JAVA_17: u16 = 61;

/// An attribute means nothing in a class file from before its time, and goes unchecked there.
pub fn knows_attribute(major_version: u16, name: &str) -> bool {
    let first = match name {
        "Signature"
        | "EnclosingMethod"
        | "LocalVariableTypeTable"
        | "AnnotationDefault"
        | "RuntimeVisibleAnnotations"
        | "RuntimeInvisibleAnnotations"
        | "RuntimeVisibleParameterAnnotations"
        | "RuntimeInvisibleParameterAnnotations"
        | "RuntimeVisibleTypeAnnotations"
        | "RuntimeInvisibleTypeAnnotations" => JAVA_5,
        "StackMapTable" => JAVA_6,
        "BootstrapMethods" => JAVA_7,
        "NestHost" | "NestMembers" => JAVA_11,
        "Record" => JAVA_16,
        "PermittedSubclasses" => JAVA_17,
        _ => 0,
    };
    major_version >= first
}
