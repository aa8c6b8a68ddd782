package mistake

import (
	"bytes"
	"compress/gzip"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake/rewrite"
	"whyhook/tunnel/wire"
)

// textMistakes change the body without parsing it.
func textMistakes() []*Mistake {
	return slices.Concat(spacingMistakes(), compressionMistakes(), charsetMistakes())
}

// changeBody gives the bytes that were signed in place of the body; nil means that it does not apply.
func changeBody(code finding.Code, odds Odds, name, does string, change func(s *Signing) []byte) *Mistake {
	return &Mistake{Code: code, Step: Body, Odds: odds, Name: name, does: does, change: func(s *Signing) bool { return s.setBody(change(s)) }}
}

func editBody(code finding.Code, odds Odds, name, does string, edit func([]byte) []byte) *Mistake {
	return changeBody(code, odds, name, does, func(s *Signing) []byte { return edit(s.Body) })
}

func afterSigning(what string) string { return "The body " + what + " after it was signed." }

func replacing(pairs ...string) func([]byte) []byte {
	return func(body []byte) []byte {
		for pair := range slices.Chunk(pairs, 2) {
			body = bytes.ReplaceAll(body, []byte(pair[0]), []byte(pair[1]))
		}
		return body
	}
}

func around(before, after string) func([]byte) []byte {
	return func(body []byte) []byte { return slices.Concat([]byte(before), body, []byte(after)) }
}

func spacingMistakes() []*Mistake {
	const code = finding.BodyWhitespace
	entry := func(odds Odds, name, does, happened string, edit func([]byte) []byte) *Mistake {
		return editBody(code, odds, "body "+name, does, edit).onWire(afterSigning(happened))
	}
	cut := func(suffix string) func([]byte) []byte {
		return func(body []byte) []byte { return bytes.TrimSuffix(body, []byte(suffix)) }
	}
	trimEnd := func(body []byte) []byte { return bytes.TrimRight(body, " \t\r\n") }
	toLF, toCRLF := replacing("\r\n", "\n"), replacing("\r\n", "\n", "\n", "\r\n")
	all := []*Mistake{
		entry(Common, "without its final CR LF", "", "gained a final CR LF", cut("\r\n")),
		entry(Common, "without its final newline", "", "gained a final newline", cut("\n")),
		entry(Common, "trimmed", "trims the body before it checks the signature", "gained white space around it", bytes.TrimSpace),
		entry(Common, "+ a newline", "adds a newline to the body before it checks the signature", "lost its final newline", around("", "\n")),
		entry(Common, "without line ends", "reads the body line by line and drops its line ends", "had line ends put in", replacing("\r", "", "\n", "")),
		entry(Common, "with LF line ends", "turns the body's CR LF into LF", "had its LF line ends turned into CR LF", toLF),
		entry(Common, "with CR LF line ends", "turns the body's LF into CR LF", "had its CR LF line ends turned into LF", toCRLF),
		entry(Common, "without its BOM", "drops the body's byte order mark", "gained a byte order mark",
			func(body []byte) []byte { return bytes.TrimPrefix(body, []byte(bom)) }).unwrapping(),
		entry(Uncommon, "trimmed at its end", "trims the end of the body before it checks the signature", "gained white space at its end", trimEnd),
		entry(Uncommon, "without its last newline", "drops the body's final newline", "gained a final newline", cut("\n")),
		entry(Uncommon, "+ CR LF", "adds CR LF to the body before it checks the signature", "lost its final CR LF", around("", "\r\n")),
		entry(Uncommon, "after a BOM", "puts a byte order mark before the body", "lost its byte order mark", around(bom, "")),
		entry(Uncommon, "as lines joined by LF", "reads the body as lines and joins them with LF", "had its LF line ends turned into CR LF and gained a final one",
			func(body []byte) []byte { return cut("\n")(toLF(body)) }),
		entry(Uncommon, "as lines joined by CR LF", "reads the body as lines and joins them with CR LF", "had its CR LF line ends turned into LF and gained a final one",
			func(body []byte) []byte { return cut("\r\n")(toCRLF(body)) }),
		entry(Rare, "as lines ended by CR LF", "reads the body as lines and ends each with CR LF", "had its CR LF line ends turned into LF and lost the final one",
			func(body []byte) []byte { return toCRLF(around("", "\n")(trimEnd(body))) }),
		entry(Rare, "as lines ended by LF", "reads the body as lines and ends each with LF", "had its line ends changed",
			func(body []byte) []byte { return toLF(around("", "\n")(trimEnd(body))) }),
		entry(Rare, "with LF for CR", "turns the body's CR into LF", "had its LF line ends turned into CR", replacing("\r", "\n")),
		entry(Rare, "+ a space", "adds a space to the body", "lost a space at its end", around("", " ")),
		entry(Rare, "+ two newlines", "adds two newlines to the body", "lost two newlines at its end", around("", "\n\n")),
		entry(Rare, "after a space", "puts a space before the body", "lost a space at its start", around(" ", "")),
		entry(Rare, "after a newline", "puts a newline before the body", "lost a newline at its start", around("\n", "")),
		entry(Rare, "between newlines", "puts the body between newlines", "lost a newline at each end", around("\n", "\n")),
		entry(Rare, "without white space", "removes all white space from the body", "gained white space", replacing(" ", "", "\t", "", "\r", "", "\n", "")),
	}
	for _, m := range all {
		if m.does == "" {
			m.only = finding.Wire
		}
	}
	for _, layout := range layouts() {
		if layout.value.Newline != "" {
			all = append(all, lostLineEnds(layout.value, false), lostLineEnds(layout.value, true))
		}
	}
	return all
}

// lostLineEnds puts the line ends back into pretty JSON that kept its indents.
func lostLineEnds(layout rewrite.Layout, final bool) *Mistake {
	style, newline := rewrite.Style{Layout: layout, Escapes: rewrite.AsWritten}, layout.Newline
	return changeJSON(finding.BodyWhitespace, Common, "body with its line ends back", "", func(s *Signing, doc *rewrite.JSON) []byte {
		if len(s.Body) == 0 || !bytes.HasPrefix(s.Body[1:], []byte(layout.Indent)) {
			return nil
		}
		restored := doc.Write(style)
		if !bytes.Equal(replacing(newline, "")(restored), s.Body) {
			return nil
		}
		if final {
			return append(restored, newline...)
		}
		return restored
	}).wireOnly(afterSigning("had its line ends dropped"))
}

func charsetMistakes() []*Mistake {
	entry := func(odds Odds, name, does string, edit func([]byte) []byte) *Mistake {
		return editBody(finding.BodyCharset, odds, "body "+name, does, edit)
	}
	// Undoing a misreading leaves UTF-8; anything else was never misread.
	undo := func(edit func([]byte) []byte) func([]byte) []byte {
		return func(body []byte) []byte {
			if repaired := edit(body); utf8.Valid(repaired) && bytes.Count(repaired, []byte("?")) == bytes.Count(body, []byte("?")) {
				return repaired
			}
			return nil
		}
	}
	once := func(rune) int { return 1 }
	return []*Mistake{
		entry(Common, "without mojibake", "", undo(narrow(latin1))).unwrapping().wireOnly(afterSigning("was read as Latin-1 and written as UTF-8")),
		entry(Common, "without Windows mojibake", "", undo(narrow(windows1252))).unwrapping().wireOnly(afterSigning("was read as Windows-1252 and written as UTF-8")),
		entry(Common, "from UTF-16", "", fromUTF16).unwrapping().wireOnly(afterSigning("was converted to UTF-16")),
		entry(Common, "read as Latin-1", "reads the body as Latin-1 and hashes that text as UTF-8", misread(latin1)).
			onWire(afterSigning("was converted from UTF-8 to Latin-1")),
		entry(Common, "without non-ASCII text", "drops the body's non-ASCII characters", replaceEach(once, "")),
		entry(Uncommon, "written as Latin-1", "hashes the body's text as Latin-1, not UTF-8", narrow(latin1)),
		entry(Uncommon, "written as ASCII", "hashes the body's text as ASCII, with ? for every other character", replaceEach(once, "?")),
		entry(Uncommon, "written as ASCII by .NET", "hashes the body's text as ASCII, with ? for every other UTF-16 unit", replaceEach(utf16.RuneLen, "?")),
		entry(Uncommon, "read as ASCII", "reads the body as ASCII, with U+FFFD for every other byte", replaceEach(utf8.RuneLen, "\ufffd")),
		entry(Uncommon, "read as ASCII by .NET", "reads the body as ASCII, with ? for every other byte", replaceEach(utf8.RuneLen, "?")),
		entry(Uncommon, "read as Windows-1252", "reads the body as Windows-1252 and hashes that text as UTF-8", misread(windows1252)).
			onWire(afterSigning("was converted from UTF-8 to Windows-1252")),
		entry(Uncommon, "written as binary by Node", "hashes the body's text as 'binary' or 'ascii', which keeps one byte of each UTF-16 unit",
			eachNonASCII(func(out []byte, r rune) []byte {
				if high, low := utf16.EncodeRune(r); r > 0xffff {
					return append(out, byte(high), byte(low))
				}
				return append(out, byte(r))
			})),
		entry(Uncommon, "written as UTF-16", "hashes the body's text as UTF-16 (Encoding.Unicode)", toUTF16),
		entry(Uncommon, "read as UTF-8", "reads the body as UTF-8, which replaces the bytes that are not", replaceInvalid),
		entry(Rare, "read as Windows-1252 by Java", "reads the body as Windows-1252 and hashes that text as UTF-8", decodeWith(windows1252)),
		entry(Rare, "written as Windows-1252", "hashes the body's text as Windows-1252, not UTF-8", narrow(windows1252)),
		entry(Rare, "read as ASCII by Node", "reads the body as 'ascii', which clears the top bit of each byte", func(body []byte) []byte {
			cleared := bytes.Clone(body)
			for i := range cleared {
				cleared[i] &= 0x7f
			}
			return cleared
		}),
		entry(Rare, "in Unicode NFC", "normalizes the body's text to NFC", norm.NFC.Bytes).onWire(afterSigning("had its accents decomposed")),
		entry(Rare, "in Unicode NFD", "normalizes the body's text to NFD", norm.NFD.Bytes).onWire(afterSigning("had its accents composed")),
	}
}

func compressionMistakes() []*Mistake {
	const code = finding.BodyCompressed
	return []*Mistake{
		changeBody(code, Common, "body decompressed", "decompresses the body before it checks the signature, which covers the compressed bytes", decompress).
			unwrapping().onWire("The signature covers the body before compression, and the body arrived compressed."),
		editBody(code, Rare, "body gzipped", "checks the signature against the gzipped body", func(body []byte) []byte {
			var packed bytes.Buffer
			writer := gzip.NewWriter(&packed)
			_, _ = writer.Write(body) // A bytes.Buffer does not fail.
			_ = writer.Close()
			return packed.Bytes()
		}).onWire("The signature covers the gzipped body, and the body arrived decompressed."),
	}
}

// decompress trusts the body's first bytes over Content-Encoding, which is often lost on the way.
func decompress(s *Signing) []byte {
	coding := s.Request.Header.Get("Content-Encoding")
	switch {
	case bytes.HasPrefix(s.Body, []byte("\x1f\x8b")):
		coding = "gzip"
	case len(s.Body) > 2 && s.Body[0] == 0x78 && (0x7800|int(s.Body[1]))%31 == 0:
		coding = "deflate"
	case coding == "":
		return nil
	}
	packed, err := s.Request.With(wire.SetHeader("Content-Encoding", coding), wire.SetBody(s.Body))
	if err != nil {
		return nil
	}
	return unlessFailed(packed.Decoded())
}
