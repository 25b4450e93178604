//! CRC-32C, in as little code as a target can be asked to carry.

/// Continues the checksum `crc` of earlier bytes, which is 0 for none.
pub fn crc32c(crc: u32, bytes: &[u8]) -> u32 {
    const POLYNOMIAL: u32 = 0x82F6_3B78;
    const NIBBLES: [u32; 16] = {
        let mut table = [0; 16];
        let mut nibble = 0;
        while nibble < 16 {
            let (mut value, mut bit) = (nibble as u32, 0);
            while bit < 4 {
                value = (value >> 1) ^ (POLYNOMIAL * (value & 1));
                bit += 1;
            }
            table[nibble] = value;
            nibble += 1;
        }
        table
    };
    let step = |crc: u32| (crc >> 4) ^ NIBBLES[crc as usize % 16];
    !bytes
        .iter()
        .fold(!crc, |crc, &byte| step(step(crc ^ u32::from(byte))))
}

#[cfg(test)]
mod tests {
    use super::crc32c;

    #[test]
    fn gives_the_standard_check_value_whole_or_in_parts() {
        assert_eq!(crc32c(0, b"123456789"), 0xE306_9283);
        assert_eq!(crc32c(crc32c(0, b"1234"), b"56789"), 0xE306_9283);
    }
}
