//! Generated code.

#[derive(Default)]
pub struct MethodCode([u64; 2]);

impl MethodCode {
    pub fn new() -> MethodCode {
        MethodCode([0; 2])
    }
}
