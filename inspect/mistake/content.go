package mistake

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
)

func literal(text string) scheme.Part { return scheme.Part{Kind: scheme.PartText, Text: text} }

func isText(part scheme.Part) bool { return part.Kind == scheme.PartText }

// editContent gives edit a copy of the parts; nil means that it does not apply.
func editContent(code finding.Code, odds Odds, name, does string, edit func(scheme.Content, *Signing) scheme.Content) *Mistake {
	return &Mistake{Code: code, Step: Content, Odds: odds, Name: name, does: does, change: func(s *Signing) bool {
		if s.Algorithm.Kind == scheme.Token {
			return false
		}
		edited := edit(slices.Clone(s.Content), s)
		if len(edited) == 0 || slices.Equal(edited, s.Content) {
			return false
		}
		s.Content = edited
		return true
	}}
}

func contentMistakes() []*Mistake {
	entry := func(odds Odds, name, does string, edit func(scheme.Content, *Signing) scheme.Content) *Mistake {
		return editContent(finding.SignedContent, odds, name, does, edit)
	}
	without := func(odds Odds, kind scheme.PartKind, what string) *Mistake {
		return entry(odds, "content without the "+what, "leaves the "+what+" out of the signed content",
			func(parts scheme.Content, _ *Signing) scheme.Content { return dropPart(parts, kind) })
	}
	all := []*Mistake{
		template(Common, "{body}", "the body alone"),
		without(Common, scheme.PartTimestamp, "timestamp"),
		without(Common, scheme.PartID, "id"),
		entry(Common, "content without its leading tag", "leaves the version tag off the start of the signed content",
			func(parts scheme.Content, _ *Signing) scheme.Content {
				if len(parts) > 0 && isText(parts[0]) {
					return parts[1:]
				}
				return nil
			}),
		without(Uncommon, scheme.PartURL, "URL"),
		without(Uncommon, scheme.PartMethod, "method"),
		without(Uncommon, scheme.PartForm, "form's fields"),
		entry(Uncommon, "content without the body", "leaves the body out of the signed content", func(parts scheme.Content, _ *Signing) scheme.Content {
			if !slices.ContainsFunc(parts, isText) {
				return nil // With no separator to lose, this is the same as an empty body.
			}
			return dropPart(parts, scheme.PartBody)
		}),
		entry(Uncommon, "content with the fields unsorted", "signs the form's fields in the order that they were sent, not sorted by name",
			substituting(scheme.PartForm, func(s *Signing) scheme.Part {
				var fields strings.Builder
				for _, field := range s.parsed.form() {
					fields.WriteString(field.Name + field.Value)
				}
				return literal(fields.String())
			})),
		entry(Uncommon, "content with the body at the other end", "puts the body at the wrong end of the signed content", swapping(scheme.PartBody, scheme.PartTimestamp)),
		entry(Uncommon, "content with id and timestamp swapped", "swaps the id and the timestamp in the signed content", swapping(scheme.PartID, scheme.PartTimestamp)),
		entry(Rare, "content with URL and body swapped", "swaps the URL and the body in the signed content", swapping(scheme.PartURL, scheme.PartBody)),
		entry(Uncommon, "content with the raw form", "signs the form as it was sent, not its sorted fields", substituting(scheme.PartForm, func(*Signing) scheme.Part {
			return scheme.Part{Kind: scheme.PartBody}
		})),
	}
	for i, separator := range []string{"", ".", ":", ",", "\n", " ", "|", "-", "_", ";"} {
		words := strconv.Quote(separator)
		if separator == "" {
			words = "nothing"
		}
		all = append(all, entry(oddsByRank(i, 3, 5), "content joined by "+words, "joins the parts of the signed content with "+words,
			func(parts scheme.Content, _ *Signing) scheme.Content { return rejoin(parts, separator) }),
			entry(oddsByRank(i, 0, 2), "content with "+words+" before its last part", "puts "+words+" before the last part of the signed content",
				func(parts scheme.Content, _ *Signing) scheme.Content {
					if last := len(parts) - 1; last > 1 && isText(parts[last-1]) {
						parts[last-1] = literal(separator)
					}
					return parts
				}))
	}
	for i, layout := range []string{
		"{timestamp}.{body}", "{timestamp}{body}", "{timestamp}:{body}", "{id}.{body}", "{id}.{timestamp}.{body}", "{body}{timestamp}", "{body}.{timestamp}",
		"v0:{timestamp}:{body}", "v1:{timestamp}:{body}", "v1.{timestamp}.{body}", "v0={timestamp}:{body}", "t={timestamp}.{body}", "{body}.{id}.{timestamp}", "{url}{body}",
	} {
		all = append(all, template(oddsByRank(i, 1, 7), layout, layout))
	}
	for _, word := range []string{"", "undefined", "None"} {
		for _, missing := range []described[scheme.PartKind]{{scheme.PartTimestamp, "timestamp", Rare}, {scheme.PartID, "id", Rare}} {
			all = append(all, entry(missing.odds, "content with "+strconv.Quote(word)+" for the "+missing.words,
				"signs "+strconv.Quote(word)+" in place of the "+missing.words+", which it failed to read",
				substituting(missing.value, func(*Signing) scheme.Part { return literal(word) })))
		}
	}
	return append(all, signedTimeMistakes()...)
}

// signedTimeMistakes sign another time than the one that is sent.
func signedTimeMistakes() []*Mistake {
	signing := func(text func(unit scheme.Unit, sent time.Time, s *Signing) string) func(scheme.Content, *Signing) scheme.Content {
		return substituting(scheme.PartTimestamp, func(s *Signing) scheme.Part {
			if sent, ok := s.Scheme.Clock.Unit.Parse(s.Timestamp); ok {
				if signed := text(s.Scheme.Clock.Unit, sent, s); signed != s.Timestamp {
					return literal(signed)
				}
			}
			return scheme.Part{Kind: scheme.PartTimestamp}
		})
	}
	const otherTime = "signs a time read from its own clock, not the timestamp that is sent"
	all := []*Mistake{
		editContent(finding.TimestampUnit, Uncommon, "timestamp signed in the other unit", "signs the timestamp in another unit than it is sent in (seconds for milliseconds, or the reverse)",
			signing(func(unit scheme.Unit, sent time.Time, s *Signing) string {
				if other, ok := unit.Other(); ok {
					return other.Format(sent)
				}
				return s.Timestamp
			})).fixedBy("", "Sign the timestamp's text exactly as it arrives."),
		editContent(finding.SignedContent, Rare, "its own time signed", otherTime,
			signing(func(unit scheme.Unit, _ time.Time, s *Signing) string { return unit.Format(s.At) })),
		editContent(finding.SignedContent, Uncommon, "timestamp signed as a float", "signs the timestamp with .0 after it",
			signing(func(_ scheme.Unit, _ time.Time, s *Signing) string { return s.Timestamp + ".0" })),
	}
	for _, shift := range []time.Duration{-time.Second, time.Second} {
		all = append(all, editContent(finding.SignedContent, Rare, "timestamp signed "+shift.String()+" off", otherTime,
			signing(func(unit scheme.Unit, sent time.Time, _ *Signing) string { return unit.Format(sent.Add(shift)) })))
	}
	return all
}

// template signs another scheme's content, where this request has the parts for it.
func template(odds Odds, layout, words string) *Mistake {
	content, err := scheme.ParseContent(layout)
	if err != nil {
		panic(err)
	}
	return editContent(finding.SignedContent, odds, words, "signs "+words+", which is not what {provider} signs", func(_ scheme.Content, s *Signing) scheme.Content {
		if content.Has(scheme.PartTimestamp) && s.Timestamp == "" || content.Has(scheme.PartID) && s.ID == "" ||
			content.Has(scheme.PartURL) && !s.Scheme.SignsURL() || s.Content.Has(scheme.PartSecret) {
			return nil
		}
		return content
	})
}

func indexOf(parts scheme.Content, kind scheme.PartKind) int {
	return slices.IndexFunc(parts, func(part scheme.Part) bool { return part.Kind == kind })
}

// dropPart takes a separator out with the part.
func dropPart(parts scheme.Content, kind scheme.PartKind) scheme.Content {
	switch at := indexOf(parts, kind); {
	case at < 0:
		return nil
	case at+1 < len(parts) && isText(parts[at+1]):
		return slices.Delete(parts, at, at+2)
	case at > 0 && isText(parts[at-1]):
		return slices.Delete(parts, at-1, at+1)
	default:
		return slices.Delete(parts, at, at+1)
	}
}

func swapping(one, other scheme.PartKind) func(scheme.Content, *Signing) scheme.Content {
	return func(parts scheme.Content, _ *Signing) scheme.Content {
		if i, j := indexOf(parts, one), indexOf(parts, other); i >= 0 && j >= 0 {
			parts[i], parts[j] = parts[j], parts[i]
		}
		return parts
	}
}

func substituting(kind scheme.PartKind, with func(*Signing) scheme.Part) func(scheme.Content, *Signing) scheme.Content {
	return func(parts scheme.Content, s *Signing) scheme.Content {
		if at := indexOf(parts, kind); at >= 0 {
			parts[at] = with(s)
		}
		return parts
	}
}

// rejoin puts the separator between the values, and after a leading tag.
func rejoin(parts scheme.Content, separator string) (joined scheme.Content) {
	for i, part := range parts {
		if isText(part) && i > 0 {
			continue
		}
		if isText(part) {
			part = literal(strings.TrimRight(part.Text, ".:"))
		} else if i > 0 {
			joined = append(joined, literal(separator))
		}
		joined = append(joined, part)
	}
	return joined
}
