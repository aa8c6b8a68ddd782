package text

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns up to five known words that typed may have been meant as, nearest first.
func Nearest(typed string, known []string) []string {
	typed = strings.ToLower(typed)
	distance := func(word string) int {
		if word = strings.ToLower(word); strings.Contains(word, typed) {
			return 0
		}
		return levenshtein.ComputeDistance(typed, word)
	}
	near := slices.DeleteFunc(slices.Clone(known), func(word string) bool { return distance(word) > 1+len(typed)/4 })
	slices.SortStableFunc(near, func(a, b string) int { return distance(a) - distance(b) })
	return near[:min(len(near), 5)]
}
