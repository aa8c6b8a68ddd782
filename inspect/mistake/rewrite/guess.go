package rewrite

import (
	"bytes"
	"slices"
	"strings"
)

// Guess puts back what a serializer throws away, to find a body's original form.
type Guess struct {
	Objects  []string // under these fields, [] was {}
	Decimals []string // under these, numbers had at least Places decimals
	Places   int
	Shuffle  int // which of the document's other key orders, from 1
}

func among(names []string, field []byte) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name == string(field) })
}

// LikelyGuesses goes by the document itself: a field that has a fraction somewhere is a float
// everywhere, and a field whose name is not a plural is no list.
func (j *JSON) LikelyGuesses() (guesses []Guess) {
	const most = 64
	fractional := j.fieldsWith(most, isFraction)
	floats := slices.DeleteFunc(j.fieldsWith(most, isWhole), func(name string) bool { return !slices.Contains(fractional, name) })
	objects := slices.DeleteFunc(j.fieldsWith(most, isEmptyList), func(name string) bool {
		return strings.HasSuffix(name, "s") && !slices.Contains(pluralObjects, name)
	})
	if len(floats) > 0 {
		guesses = append(guesses, Guess{Decimals: floats, Places: 1})
	}
	if len(objects) > 0 {
		guesses = append(guesses, Guess{Objects: objects})
	}
	if len(guesses) == 2 {
		guesses = append(guesses, Guess{Objects: objects, Decimals: floats, Places: 1})
	}
	return guesses
}

var pluralObjects = []string{"attributes", "previous_attributes", "properties", "options", "params", "headers", "details", "settings", "changes"}

func isEmptyList(v *value) bool { return v.kind == '[' && len(v.children) == 0 }

func isFraction(v *value) bool { return v.kind == '0' && !isInteger(v.raw) }

func isWhole(v *value) bool {
	const idDigits = 9 // Longer numbers are ids and times.
	return v.kind == '0' && isInteger(v.raw) && len(v.raw) < idDigits
}

// EmptyListGuesses tries {} for [] under sets of field names.
func (j *JSON) EmptyListGuesses() (guesses []Guess) {
	for _, names := range someSubsets(j.fieldsWith(12, isEmptyList)) {
		guesses = append(guesses, Guess{Objects: names})
	}
	return guesses
}

// DecimalGuesses tries 10.0 and 10.00 for 10 under sets of field names.
func (j *JSON) DecimalGuesses() (guesses []Guess) {
	for _, names := range someSubsets(j.fieldsWith(8, func(v *value) bool { return isFraction(v) || isWhole(v) })) {
		guesses = append(guesses, Guess{Decimals: names, Places: 1}, Guess{Decimals: names, Places: 2})
	}
	return guesses
}

// someSubsets gives each name alone, all together, and the other sets among the first few.
func someSubsets(names []string) (subsets [][]string) {
	const combined = 4
	subsets = slices.Collect(slices.Chunk(names, 1))
	if len(names) > combined {
		subsets = append(subsets, names)
	}
	for set := range 1 << min(len(names), combined) {
		var subset []string
		for i := range combined {
			if set>>i&1 == 1 {
				subset = append(subset, names[i])
			}
		}
		if len(subset) > 1 {
			subsets = append(subsets, subset)
		}
	}
	return subsets
}

// OrderGuesses lists every other key order, if there are no more than limit.
func (j *JSON) OrderGuesses(limit int) []Guess {
	orders := 1
	j.root.walk("", func(_ string, v *value) {
		for n := len(v.children); v.kind == '{' && n > 1 && orders <= limit; n-- {
			orders *= n
		}
	})
	var guesses []Guess
	for shuffle := 1; shuffle < orders && orders <= limit; shuffle++ {
		guesses = append(guesses, Guess{Shuffle: shuffle})
	}
	return guesses
}

// permute takes as many mixed-radix digits from choice as ordering the fields needs, and returns the rest.
func permute(fields []member, choice int) ([]member, int) {
	fields = slices.Clone(fields)
	for i := range fields {
		left := len(fields) - i
		other := i + choice%left
		fields[i], fields[other] = fields[other], fields[i]
		choice /= left
	}
	return fields, choice
}

func padDecimals(out, number []byte, decimals int) []byte {
	if bytes.ContainsAny(number, "eE") {
		return out
	}
	_, fraction, found := bytes.Cut(number, []byte("."))
	if !found {
		out = append(out, '.')
	}
	for range decimals - len(fraction) {
		out = append(out, '0')
	}
	return out
}
