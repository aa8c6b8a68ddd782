package mistake

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake/rewrite"
)

func changeJSON(code finding.Code, odds Odds, name, does string, change func(*Signing, *rewrite.JSON) []byte) *Mistake {
	return changeBody(code, odds, name, does, func(s *Signing) []byte {
		if doc, err := s.parsed.json(); err == nil {
			return change(s, doc)
		}
		return nil
	})
}

func changeForm(code finding.Code, odds Odds, name, does string, change func(*Signing, rewrite.Form) []byte) *Mistake {
	return changeBody(code, odds, name, does, func(s *Signing) []byte {
		if form := s.parsed.form(); form != nil {
			return change(s, form)
		}
		return nil
	})
}

func serializerMistakes() (all []*Mistake) {
	for i, serializer := range rewrite.Serializers() {
		all = append(all, changeJSON(finding.BodyReserialized, oddsByRank(i, 8, 31), "JSON by "+serializer.Name,
			"checks the signature against JSON that it has parsed and written again, as "+serializer.Name+" does, not against the bytes that {provider} sent",
			func(_ *Signing, doc *rewrite.JSON) []byte { return doc.Write(serializer.Style) },
		).onWire(rewrittenFrom("as written by "+serializer.Name)))
	}
	return append(originalForms(), all...)
}

func rewrittenFrom(form string) string {
	return "The JSON was parsed and written again after it was signed; the sender signed it " + form + "."
}

func formMistakes() (all []*Mistake) {
	const code = finding.BodyFormReencoded
	for i, encoder := range rewrite.FormEncoders() {
		all = append(all,
			changeForm(code, oddsByRank(i, 5, 12), "form by "+encoder.Name,
				"checks the signature against a form that it has decoded and encoded again, as by "+encoder.Name,
				func(_ *Signing, form rewrite.Form) []byte { return form.Encode(encoder) },
			).onWire("The form was decoded and encoded again after it was signed; the sender signed it as written by "+encoder.Name+"."),
			changeJSON(code, oddsByRank(i, 5, 12), "JSON as a form by "+encoder.Name, "",
				func(_ *Signing, doc *rewrite.JSON) []byte {
					if form := doc.Form(); form != nil {
						return form.Encode(encoder)
					}
					return nil
				},
			).wireOnly(afterSigning("was turned from a form into JSON")),
		)
	}
	for i, serializer := range rewrite.Serializers()[:13] {
		all = append(all, changeForm(code, oddsByRank(i, 1, 4), "form as JSON by "+serializer.Name,
			"turns the form into JSON, as "+serializer.Name+" does, and signs that",
			func(_ *Signing, form rewrite.Form) []byte { return form.JSON().Write(serializer.Style) }))
	}
	values := func(code finding.Code, name, does string, edit func([]byte) []byte) *Mistake {
		return changeForm(code, Uncommon, "form with "+name, does, func(_ *Signing, form rewrite.Form) []byte {
			edited := slices.Clone(form)
			for i, field := range form {
				edited[i].Value = string(edit([]byte(field.Value)))
			}
			if slices.Equal(edited, form) {
				return nil
			}
			return edited.Encode(rewrite.FormEncoders()[1])
		})
	}
	return append(all,
		values(code, "trimmed values", "trims the form's values before signing them, as Laravel's TrimStrings does", bytes.TrimSpace),
		values(code, "LF line ends", "turns CR LF in the form's values into LF", replacing("\r\n", "\n")),
		values(code, "spaces for +", "decodes the form twice, which turns each + into a space", replacing("+", " ")),
		values(code, "+ for spaces", "decodes the form without turning + into a space", replacing(" ", "+")),
		values(finding.BodyCharset, "values read as Latin-1", "reads the form's values as Latin-1", misread(latin1)),
		values(finding.BodyCharset, "values without mojibake", "", narrow(latin1)).wireOnly(afterSigning("had its values read as Latin-1 and written as UTF-8")),
		changeForm(code, Uncommon, "the form's payload field", "signs the JSON in the form's payload field, not the whole body",
			func(_ *Signing, form rewrite.Form) []byte {
				if at := slices.IndexFunc(form, func(f rewrite.FormField) bool { return f.Name == "payload" }); at >= 0 {
					return []byte(form[at].Value)
				}
				return nil
			}),
		changeJSON(code, Rare, "JSON in a payload field", "", func(s *Signing, _ *rewrite.JSON) []byte {
			return rewrite.Form{{Name: "payload", Value: string(s.Body)}}.Encode(rewrite.FormEncoders()[1])
		}).wireOnly(afterSigning("was taken out of its form's payload field")),
	)
}

func notRawMistakes() []*Mistake {
	const code = finding.BodyNotRaw
	const readTwice = "The body was already read when the verifier asked for it. Keep the raw bytes on the first read, before any form or JSON parser runs, and verify those."
	constant := func(odds Odds, text, why string) *Mistake {
		return editBody(code, odds, "the text "+text, "signs the text "+text+" in place of the body: "+why, func([]byte) []byte { return []byte(text) })
	}
	instead := func(odds Odds, what string, edit func([]byte) []byte) *Mistake {
		return editBody(code, odds, what, "signs "+what+", not the body's bytes", edit)
	}
	unwrap := func(what string, decode func(string) []byte) *Mistake {
		return editBody(code, Common, "body decoded from "+what, "", func(body []byte) []byte { return decode(string(body)) }).
			unwrapping().wireOnly(afterSigning("was replaced by its " + what))
	}
	pythonValue := unwrap("Python str() form", rewrite.ReadPythonValue)
	pythonValue.losesLayout = true
	all := []*Mistake{
		constant(Common, "[object Object]", "the parsed body was turned into a string"),
		editBody(code, Common, "an empty body", "signs an empty body in place of the real one", func([]byte) []byte { return []byte{} }).fixedBy("", readTwice),
		instead(Common, "Python's b'…' form of the body", rewrite.PythonBytes).fixedBy("", "Join bytes with bytes, or decode the body first: an f-string or str() writes b'…' around it."),
		constant(Common, "{}", "no parser read the body, or the request object was serialized"),
		constant(Common, "[]", "PHP's $_POST is empty for JSON"),
		constant(Uncommon, "undefined", "the raw body was never kept"),
		constant(Uncommon, "None", "the body was never read"),
		constant(Uncommon, "null", "the body was never read"),
		constant(Uncommon, "Array", "the parsed body was turned into a string"),
		constant(Rare, "[object Promise]", "reading the body was not awaited"),
		constant(Rare, "[object ReadableStream]", "the stream was never read"),
		constant(Rare, "[object ArrayBuffer]", "the buffer was turned into a string"),
		constant(Rare, "System.Byte[]", "the bytes were turned into a string"),
		constant(Rare, `""`, "an empty body was serialized"),
		constant(Rare, "b''", "the body was already read"),
		unwrap("base64", func(text string) []byte { return strictBase64(strings.NewReplacer("\r", "", "\n", "").Replace(text)) }), unwrap("hex", strictHex),
		unwrap("Python b'…' form", rewrite.ReadPythonBytes),
		pythonValue,
		changeJSON(code, Common, "body taken out of its JSON string", "", func(_ *Signing, doc *rewrite.JSON) []byte { return doc.Text() }).
			unwrapping().wireOnly(afterSigning("was wrapped in a JSON string")),
		changeJSON(code, Common, "body taken out of its Buffer", "", func(_ *Signing, doc *rewrite.JSON) []byte { return doc.Buffer() }).
			unwrapping().wireOnly(afterSigning("was replaced by the JSON of its Buffer")),
		instead(Uncommon, "the base64 of the body", func(body []byte) []byte { return base64.StdEncoding.AppendEncode(nil, body) }).
			fixedBy("", "Decode the body first where the platform hands it over in base64, as AWS Lambda does with isBase64Encoded."),
		instead(Uncommon, "JSON.stringify of the body's text", func(body []byte) []byte { return rewrite.Quote(body, 0) }),
		instead(Uncommon, "JSON.stringify of the body's Buffer", func(body []byte) []byte { return around(`{"type":"Buffer","data":[`, "]}")(decimals(body)) }),
		instead(Rare, "json.dumps of the body's text", func(body []byte) []byte { return rewrite.Quote(body, rewrite.NonASCII|rewrite.Delete) }),
		instead(Rare, "json_encode of the body's text", func(body []byte) []byte { return rewrite.Quote(body, rewrite.NonASCII|rewrite.Slash) }),
		instead(Rare, "the printed numbers of the body's Uint8Array", decimals),
		instead(Rare, "the hex of the body", func(body []byte) []byte { return hex.AppendEncode(nil, body) }),
	}
	for i, printer := range rewrite.Printers() {
		does := "signs " + printer.Name + ", not the body's bytes"
		all = append(all,
			changeJSON(code, oddsByRank(i, 1, 4), printer.Name, does, func(_ *Signing, doc *rewrite.JSON) []byte { return doc.Print(printer) }),
			changeForm(code, Rare, printer.Name+" (a form)", does, func(_ *Signing, form rewrite.Form) []byte { return form.JSON().Print(printer) }),
		)
	}
	return all
}

func decimals(body []byte) []byte {
	out := make([]byte, 0, 4*len(body))
	for _, c := range body {
		out = append(strconv.AppendUint(out, uint64(c), 10), ',')
	}
	return bytes.TrimSuffix(out, []byte(","))
}
