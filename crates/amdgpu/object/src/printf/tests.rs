//! Records in the layout that clang writes, against what C prints.

use super::*;

fn buffer(records: &[u8]) -> Vec<u8> {
    [
        &(records.len() as u32).to_le_bytes()[..],
        &[0; 4],
        records,
        &[0xee; 8],
    ]
    .concat()
}

fn print(format: &str, args: &[&[u8]]) -> String {
    let sizes: String = args.iter().map(|arg| format!("{}:", arg.len())).collect();
    let mut formats = Formats::default();
    formats
        .add(format!("9:{}:{sizes}{format}", args.len()).as_bytes())
        .unwrap();
    let mut out = Vec::new();
    formats
        .render(
            &buffer(&[&9u32.to_le_bytes()[..], &args.concat()].concat()),
            &mut out,
        )
        .unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn integers() {
    for (format, value, expected) in [
        ("%d", -42, "-42"),
        ("%+05d", 42, "+0042"),
        ("% d", 42, " 42"),
        ("%-5d|", 42, "42   |"),
        ("%08.3d", -7, "    -007"),
        ("%.0d", 0, ""),
        ("%#o", 0, "0"),
        ("%#.0o", 0, "0"),
        ("%#o", 8, "010"),
        ("%#x", 0, "0"),
        ("%#08X", 255, "0X0000FF"),
        ("%+u", -1, "4294967295"),
        ("%hhu", -1, "255"),
        ("%hd", 65535, "-1"),
        ("%i", i32::MIN, "-2147483648"),
        ("%3c", 65, "  A"),
    ] {
        assert_eq!(print(format, &[&value.to_le_bytes()]), expected, "{format}");
    }
    assert_eq!(
        print("%ld", &[&i64::MIN.to_le_bytes()]),
        "-9223372036854775808"
    );
    assert_eq!(print("%p", &[&0x1000u64.to_le_bytes()]), "0x1000");
}

#[test]
fn floats() {
    for (format, value, expected) in [
        ("%f", -0.0, "-0.000000"),
        ("%.0f", 2.5, "2"),
        ("%#.0f", 3.5, "4."),
        ("%010.2f", -1.005, "-000001.00"),
        ("%e", 12345.678, "1.234568e+04"),
        ("%.0E", 1e-300, "1E-300"),
        ("%g", 100000.0, "100000"),
        ("%g", 999999.5, "1e+06"),
        ("%g", 0.0001, "0.0001"),
        ("%G", 0.00001234, "1.234E-05"),
        ("%#g", 1.0, "1.00000"),
        ("%.0g", 0.0, "0"),
        ("%a", 0.1, "0x1.999999999999ap-4"),
        ("%.1a", 1.03125, "0x1.0p+0"),
        ("%.0a", 1.5, "0x2p+0"),
        ("%012.2A", -10.0, "-0X001.40P+3"),
        ("%a", 0.0, "0x0p+0"),
        ("%a", 5e-324, "0x0.0000000000001p-1022"),
        ("%+06f", f64::INFINITY, "  +inf"),
        ("%F", f64::NAN, "NAN"),
    ] {
        assert_eq!(print(format, &[&value.to_le_bytes()]), expected, "{format}");
    }
    assert_eq!(print("%.9f", &[&0.1f32.to_le_bytes()]), "0.100000001");
}

#[test]
fn vectors() {
    let floats = [1.0f32, 2.5, -3.0, 99.0].map(f32::to_le_bytes);
    assert_eq!(
        print("%4.1v3hlf", &[floats.as_flattened()]),
        " 1.0, 2.5,-3.0"
    );
    assert_eq!(print("%#v4hhx", &[&[0xfa, 0xfb, 0, 1]]), "0xfa,0xfb,0,0x1");
    assert_eq!(
        print("%v2hhd", &[[-1i32, 2].map(i32::to_le_bytes).as_flattened()]),
        "-1,2"
    );
    let halves = [0x3e00u16, 0x8001, 0x7c00, 0x7bff].map(u16::to_le_bytes);
    assert_eq!(
        print("%v4hg", &[halves.as_flattened()]),
        "1.5,-5.96046e-08,inf,65504"
    );
}

#[test]
fn strings_escapes_and_malformed_conversions() {
    assert_eq!(
        print("%s|%5.2s|%-4s|", &[b"\0\xff\xff\xff", b"abc\0", b"x\0\0\0"]),
        "|   ab|x   |"
    );
    assert_eq!(print("a\\72 100%%\t\\t\\r\\n", &[]), "a: 100%\t\\t\r\n");
    assert_eq!(print("%y %d %d %", &[&[1, 0, 0, 0]]), "%y 1 %d %");
    assert_eq!(
        print("%*d|", &[&(-3i32).to_le_bytes(), &[1, 0, 0, 0]]),
        "1  |"
    );
    assert_eq!(
        print("%99999999999999999999.99999999g", &[&[0; 8]]).len(),
        crate::limits::MAX_PRINTF_FIELD
    );
}

#[test]
fn an_id_with_two_formats_prints_neither() {
    let mut formats = Formats::default();
    for entry in ["1:0:a", "2:0:b", "1:0:a", "2:0:c"] {
        formats.add(entry.as_bytes()).unwrap();
    }
    let (records, mut out) = (buffer(&[1, 0, 0, 0, 2, 0, 0, 0]), Vec::new());
    let error = formats.render(&records, &mut out).unwrap_err();
    assert!(error.to_string().contains("compiled apart"), "{error}");
    assert_eq!(out, b"a");
}

#[test]
fn a_damaged_buffer_keeps_the_text_before_the_fault() {
    let mut formats = Formats::default();
    formats.add(b"1:2:4:%d\\n").unwrap();
    for (tail, reason) in [
        (&[2, 0, 0, 0][..], "no known format"),
        (&[1, 0, 0, 0, 5], "cut short"),
    ] {
        let mut out = Vec::new();
        let error = formats
            .render(
                &buffer(&[&[1, 0, 0, 0, 7, 0, 0, 0], tail].concat()),
                &mut out,
            )
            .unwrap_err();
        assert_eq!((&out[..], error.offset), (&b"7\n"[..], 16));
        assert!(error.reason.contains(reason));
    }
    assert!(formats.render(&[0xff; 16], &mut Vec::new()).is_err());
    assert!(formats.render(&[0; 3], &mut Vec::new()).is_err());
}

#[test]
fn the_text_of_a_buffer_is_bounded() {
    let mut formats = Formats::default();
    formats.add(b"1:0:x").unwrap();
    let format = formats.by_id.get_mut(&1).unwrap().as_mut();
    format.unwrap().text = vec![b'x'; 1 << 20];
    let mut out = Vec::new();
    let error = formats.render(&buffer(&[1, 0, 0, 0].repeat(1000)), &mut out);
    assert!(error.unwrap_err().to_string().contains("limit of 256 MiB"));
    assert_eq!(out.len(), MAX_PRINTF_BYTES);
}
