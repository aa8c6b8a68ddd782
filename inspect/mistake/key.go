package mistake

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"whyhook/inspect/finding"
)

// Where two entries give the same key, the earlier one is the better description.
func keyMistakes() []*Mistake {
	return slices.Concat(prefixMistakes(), encodingMistakes(), whitespaceMistakes(), quoteMistakes(), emptyMistakes(), paddingMistakes())
}

// OtherSecret is the mistake of signing with another secret that is in sight.
func OtherSecret(value, label string, odds Odds) *Mistake {
	return editSecret(finding.SecretOther, odds, label, "signs with "+label+", not with {secret}", func(string) string { return value }).
		onWire("The request was signed with "+label+", not with {secret}.").
		fixedBy("Use "+label+" for this sender, here and in your handler, or put its value in {secret}.", "")
}

// editSecret changes the secret's text before the key is made from it.
func editSecret(code finding.Code, odds Odds, name, does string, edit func(string) string) *Mistake {
	return &Mistake{Code: code, Step: Key, Odds: odds, Name: name, does: does, change: func(s *Signing) bool {
		edited := edit(s.secret)
		return edited != s.secret && s.setKey(edited, s.keyOf)
	}}
}

// spoil adds to the secret what does not belong. On the wire the sender's copy is the spoilt one.
func spoil(code finding.Code, odds Odds, name, what, before, after string) *Mistake {
	return editSecret(code, odds, name, "uses the secret with "+what, func(s string) string { return before + s + after }).
		onWire("The sender's copy of the secret has "+what+", which {secret} does not.").fixedBy(fixSentSecret, "")
}

// repair takes from the held secret what does not belong.
func repair(code finding.Code, what string, edit func(string) string) *Mistake {
	return editSecret(code, Common, "secret without "+what, "uses the secret without "+what, edit).
		wireOnly("The secret from {secret} has "+what+", and the sender's does not.").fixedBy(fixHeldSecret, "")
}

func whitespaceMistakes() (all []*Mistake) {
	const code = finding.SecretWhitespace
	for _, blank := range []struct {
		text, name    string
		after, before Odds
	}{
		{"\n", "a newline", Common, Rare},
		{" ", "a space", Common, Uncommon},
		{"\r", "a carriage return", Uncommon, Rare},
		{"\r\n", "CR LF", Uncommon, Rare},
		{"\t", "a tab", Uncommon, Rare},
		{bom, "a byte order mark", Rare, Uncommon},
		{"\u200b", "a zero-width space", Rare, Rare},
		{"\u00a0", "a no-break space", Rare, Rare},
		{`\n`, `the two characters \n`, Rare, Rare},
	} {
		all = append(all,
			repair(code, blank.name+" at its end", func(s string) string {
				if rest := strings.TrimSuffix(s, blank.text); strings.TrimRightFunc(rest, invisible) == rest {
					return rest
				}
				return s
			}),
			repair(code, blank.name+" at its start", func(s string) string { return strings.TrimPrefix(s, blank.text) }),
			spoil(code, blank.after, "secret + "+blank.name, blank.name+" at its end", "", blank.text),
			spoil(code, blank.before, blank.name+" + secret", blank.name+" at its start", blank.text, ""),
		)
	}
	trim := repair(code, "white space or invisible characters around it", func(s string) string { return strings.TrimFunc(s, invisible) })
	trim.only = ""
	return append(all, trim,
		repair(code, "white space or invisible characters inside it", func(s string) string {
			return strings.Join(strings.FieldsFunc(s, invisible), "")
		}),
		repair(code, `the two characters \n for each line break`, func(s string) string { return strings.ReplaceAll(s, `\n`, "\n") }),
		spoil(code, Rare, "secret between spaces", "a space on each side", " ", " "),
		spoil(code, Rare, "secret + two newlines", "two newlines at its end", "", "\n\n"),
	)
}

// IsUntidy reports whether a secret has white space around it, and whether it has quotes.
func IsUntidy(secret string) (spaced, quoted bool) {
	trimmed := strings.TrimFunc(secret, invisible)
	return trimmed != secret, len(strings.Trim(trimmed, `"'`)) <= len(trimmed)-2
}

func invisible(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) }

func quoteMistakes() (all []*Mistake) {
	const code = finding.SecretQuoted
	for i, quote := range []struct{ open, close, name string }{
		{`"`, `"`, "double quotes"}, {`'`, `'`, "single quotes"}, {"`", "`", "backticks"}, {"“", "”", "curly quotes"},
		{"‘", "’", "curly single quotes"}, {`\"`, `\"`, "escaped quotes"}, {"<", ">", "angle brackets"}, {"b'", "'", "Python's b'…'"},
	} {
		all = append(all,
			repair(code, quote.name+" around it", func(s string) string {
				if inner, ok := strings.CutPrefix(s, quote.open); ok && strings.HasSuffix(inner, quote.close) {
					return strings.TrimSuffix(inner, quote.close)
				}
				return s
			}),
			spoil(code, oddsByRank(i, 1, 2), "secret in "+quote.name, quote.name+" around it", quote.open, quote.close),
		)
	}
	assignment := regexp.MustCompile(`^(export +)?[A-Za-z_][\w.]*( *= *|: +)([^=])`)
	value := func(s string) string { return assignment.ReplaceAllString(s, "$3") }
	const strays = "\"'`,;"
	wholeLine := spoil(code, Rare, "NAME=secret", "its variable's NAME= in front", "", "")
	wholeLine.change = func(s *Signing) bool {
		return len(s.Scheme.Env) > 0 && s.setKey(s.Scheme.Env[0]+"="+s.secret, s.keyOf)
	}
	return append(all, wholeLine,
		repair(code, "the NAME= of its line in front", value),
		repair(code, "the NAME= and the quotes of its line", func(s string) string { return strings.Trim(value(s), strays) }),
		repair(code, "a stray quote, comma or semicolon", func(s string) string { return strings.Trim(s, strays) }),
		repair(code, "a # comment after it", cutAt(" #")),
		editSecret(code, Rare, "secret cut at #", "uses the secret only up to its #, which was read as a comment", cutAt("#")).
			fixedBy(fixSentSecret, "Put the value in single quotes where it is stored."),
		editSecret(code, Rare, "secret cut at $", "uses the secret only up to its $, which was read as a variable", cutAt("$")).
			fixedBy(fixSentSecret, "Put the value in single quotes where it is stored, or escape the $."),
	)
}

func cutAt(mark string) func(string) string {
	return func(s string) string {
		if before, _, found := strings.Cut(s, mark); found {
			return strings.TrimSpace(before)
		}
		return s
	}
}

func paddingMistakes() []*Mistake {
	const code = finding.SecretPadding
	pad := func(odds Odds, padding string) *Mistake {
		return editSecret(code, odds, "secret + "+padding, "uses the secret with "+padding+" added at its end", func(s string) string { return s + padding }).
			onWire("The secret from {secret} has lost the " + padding + " at its end.")
	}
	const gained = "The secret from {secret} ends in = padding that the sender's does not have."
	return []*Mistake{
		editSecret(code, Common, "secret without its =", "uses the secret without its final =", func(s string) string { return strings.TrimRight(s, "=") }).onWire(gained),
		editSecret(code, Uncommon, "secret with one = less", "uses the secret with one = missing", func(s string) string { return strings.TrimSuffix(s, "=") }).onWire(gained),
		pad(Common, "="), pad(Uncommon, "=="),
	}
}

// knownPrefixes mark a secret's kind. Some providers key on them, and some strip them first.
var knownPrefixes = []string{"whsec_", "v1,whsec_", "pdl_ntfset_", "wsk_", "polar_whs_", "whpk_", "shpss_"}

func withoutPrefix(secret string) string {
	for _, prefix := range knownPrefixes {
		if rest, ok := strings.CutPrefix(secret, prefix); ok {
			return rest
		}
	}
	return secret
}

func prefixMistakes() (all []*Mistake) {
	const code = finding.SecretPrefix
	for i, prefix := range knownPrefixes {
		all = append(all,
			repair(code, prefix+" twice at its start", func(s string) string { return strings.Replace(s, prefix+prefix, prefix, 1) }),
			editSecret(code, Common, "secret without "+prefix, "strips "+prefix+" from the secret, though it is part of {provider}'s key",
				func(s string) string { return strings.TrimPrefix(s, prefix) }).
				onWire("The secret from {secret} starts with "+prefix+", which the sender's key does not."),
			editSecret(code, oddsByRank(i, 1, 4), prefix+" + secret", "puts an extra "+prefix+" before the secret",
				func(s string) string { return prefix + s }).
				onWire("The secret from {secret} has lost its "+prefix+", which is part of the key."),
		)
	}
	kept := func(odds Odds, language string, decode func(string) []byte) *Mistake {
		return rekey(code, odds, "secret decoded with its prefix, as by "+language, "base64-decodes the secret with its prefix still on it", func(s string) []byte {
			if withoutPrefix(s) == s {
				return nil
			}
			return decode(s)
		}).fixedBy(fixSender, "Take the prefix (whsec_) off, and decode only what follows it.")
	}
	label := regexp.MustCompile(`^(Bearer |sha256=|v1,|[a-z]{2,8}_)`)
	foreign := repair(code, "a prefix at its start", func(s string) string { return label.ReplaceAllString(s, "") })
	foreign.Odds = Uncommon
	return append(all, kept(Common, "Node", nodeBase64), kept(Uncommon, "Python or PHP", droppingBase64), foreign)
}

func emptyMistakes() (all []*Mistake) {
	for i, word := range placeholders {
		name, does := "the word "+word+" as the secret", "uses the word "+word+" as the secret: its variable is unset"
		if word == "" {
			name, does = "an empty secret", "uses an empty secret"
		}
		all = append(all, rekey(finding.SecretEmpty, oddsByRank(i, 1, 3), name, does, func(string) []byte { return append([]byte{}, word...) }))
	}
	for _, word := range placeholders[1:4] {
		all = append(all, rekey(finding.SecretEmpty, Rare, "the word "+word+", decoded, as the secret", "decodes the word "+word+" as the secret: its variable is unset",
			func(string) []byte { return nodeBase64(word) }))
	}
	return all
}

// placeholders are what an unset variable becomes when it is used as text.
var placeholders = []string{"", "undefined", "None", "null", "nil"}

// IsPlaceholder reports whether a secret is blank, or the word that an unset variable leaves.
func IsPlaceholder(secret string) bool {
	secret = strings.Trim(strings.TrimFunc(secret, invisible), `"'`)
	return slices.ContainsFunc(placeholders, func(word string) bool { return strings.EqualFold(word, secret) })
}
