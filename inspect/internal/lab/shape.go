package lab

import (
	"slices"
	"strings"
	"unicode"

	"whyhook/inspect/answer"
	"whyhook/tunnel/wire"
)

// Shape is an answer without what changes from one request to the next: ids,
// times and echoes of the signature.
type Shape struct {
	Status int      // 0 for no answer
	words  []string // sorted
	noisy  bool     // other words came and went between like requests
}

func shapeOf(resp *wire.Response, sent *wire.Request) Shape {
	if resp == nil {
		return Shape{}
	}
	shape := Shape{Status: resp.Status}
	words := strings.FieldsFunc(answer.Message(resp)+" "+resp.Header.Get("Location"), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("+/_-", r)
	})
	for i, word := range words {
		const longestWord, longestCode = 32, 6
		resultCode := len(word) <= longestCode && i > 0 && strings.HasSuffix(strings.ToLower(words[i-1]), "code")
		varies := strings.ContainsFunc(word, unicode.IsDigit) || len(word) > longestWord || isCalendarWord(word)
		if resultCode || !varies && !echoes(word, sent) {
			shape.words = append(shape.words, word)
		}
	}
	slices.Sort(shape.words)
	shape.words = slices.Compact(shape.words)
	return shape
}

// echoes reports a word copied from a header's value, as part of a signature may be.
func echoes(word string, sent *wire.Request) bool {
	const shortest = 6
	return len(word) >= shortest && slices.ContainsFunc(sent.Header, func(field wire.Field) bool { return strings.Contains(field.Value, word) })
}

const calendarWords = "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"

func isCalendarWord(word string) bool {
	return len(word) == 3 && strings.Contains(calendarWords, word)
}

// Covers reports whether other is the same answer, apart from known noise.
func (s Shape) Covers(other Shape) bool {
	return s.Status == other.Status && len(s.shared(other)) == len(s.words) && (s.noisy || len(other.words) == len(s.words))
}

// Merge learns from a second answer to a like request which words are noise.
func (s Shape) Merge(other Shape) Shape {
	return Shape{Status: s.Status, words: s.shared(other), noisy: s.noisy || !s.Covers(other)}
}

func (s Shape) shared(other Shape) []string {
	return slices.DeleteFunc(slices.Clone(s.words), func(word string) bool {
		_, found := slices.BinarySearch(other.words, word)
		return !found
	})
}
