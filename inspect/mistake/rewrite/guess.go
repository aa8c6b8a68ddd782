package rewrite

import (
	"bytes"
	"slices"
)

// Guess puts back what a serializer throws away, to find a body's original form.
type Guess struct {
	Fields   []string // where Objects or Decimals applies
	Objects  bool     // [] was {}
	Decimals int      // numbers had at least this many decimals
	Shuffle  int      // which of the document's other key orders, from 1
}

func (g Guess) covers(field []byte) bool {
	return slices.ContainsFunc(g.Fields, func(name string) bool { return name == string(field) })
}

// EmptyListGuesses tries {} for [] under sets of field names.
func (j *JSON) EmptyListGuesses() []Guess {
	names := j.fieldsWith(12, func(v *value) bool { return v.kind == '[' && len(v.children) == 0 })
	return guessesOver(names, Guess{Objects: true})
}

// DecimalGuesses tries 10.0 and 10.00 for 10 under sets of field names. A field
// that has a fraction somewhere is the likeliest to have lost one elsewhere.
func (j *JSON) DecimalGuesses() []Guess {
	fractional := j.fieldsWith(4, func(v *value) bool { return v.kind == '0' && !isInteger(v.raw) })
	whole := j.fieldsWith(8, func(v *value) bool {
		const idDigits = 9 // Longer numbers are ids and times.
		return v.kind == '0' && isInteger(v.raw) && len(v.raw) < idDigits
	})
	names := slices.Concat(fractional, slices.DeleteFunc(whole, func(name string) bool { return slices.Contains(fractional, name) }))
	return slices.Concat(guessesOver(names, Guess{Decimals: 1}), guessesOver(names, Guess{Decimals: 2}))
}

// guessesOver gives each name alone, all together, and the other sets among the first few.
func guessesOver(names []string, guess Guess) []Guess {
	const combined = 4
	var guesses []Guess
	add := func(fields []string) {
		guess.Fields = fields
		guesses = append(guesses, guess)
	}
	for i := range names {
		add(names[i : i+1])
	}
	if len(names) > combined {
		add(names)
	}
	for set := range 1 << min(len(names), combined) {
		var fields []string
		for i := range combined {
			if set>>i&1 == 1 {
				fields = append(fields, names[i])
			}
		}
		if len(fields) > 1 {
			add(fields)
		}
	}
	return guesses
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
