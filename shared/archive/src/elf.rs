/// The architecture, by Lambda's name, of the Linux program that starts with these bytes.
///
/// `None` for what is no such program, such as a script; `"another"` for one that Lambda cannot run.
pub fn architecture(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x7f, b'E', b'L', b'F', ..] => Some(match start.get(18..20) {
            Some([0x3e, 0]) => "x86_64",
            Some([0xb7, 0]) => "arm64",
            _ => "another",
        }),
        // Built for macOS or Windows.
        [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] | [b'M', b'Z', ..] => {
            Some("another")
        }
        _ => None,
    }
}
