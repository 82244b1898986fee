//! The value that stands for an open file.

use lagotto::support::stdio::Stream;
use lagotto::{Field, Gc, Opaque, Stage};

use crate::table::Table;

#[derive(Stage)]
pub struct File {
    pub metatable: Field<Option<Table>>,
    pub stream: Opaque<Stream>,
}

impl File {
    /// It is closed when it is collected, and at the latest when the program ends.
    pub fn new(metatable: Option<Table>, stream: Stream) -> Gc<File> {
        let file = Gc::new(File { metatable: Field::new(metatable), stream: Opaque(stream) });
        if file.stream.0.needs_closing() {
            // Nobody is left to hear of an error.
            file.finalize_with(|file| file.stream.0.close().map(drop).or(Ok(())));
        }
        file
    }
}
