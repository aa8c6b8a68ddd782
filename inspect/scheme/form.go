package scheme

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// param is one decoded name and value of a form or a query.
type param struct{ name, value string }

// unescape leaves text with a broken escape as it is, as form parsers do.
func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return strings.ReplaceAll(text, "+", " ")
}

func parseParams(encoded string) []param {
	var params []param
	for pair := range strings.SplitSeq(encoded, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" {
			params = append(params, param{unescape(name), unescape(value)})
		}
	}
	return params
}

// sortedParams orders by name and then value, and drops exact repeats.
func sortedParams(encoded string) []param {
	params := parseParams(encoded)
	slices.SortFunc(params, func(a, b param) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.value, b.value))
	})
	return slices.Compact(params)
}

// joinedForm writes each name and value in order, with nothing between them.
func joinedForm(body []byte) []byte {
	joined := make([]byte, 0, len(body))
	for _, p := range sortedParams(string(body)) {
		joined = append(append(joined, p.name...), p.value...)
	}
	return joined
}

func lookupParam(encoded, name string) (string, bool) {
	for pair := range strings.SplitSeq(encoded, "&") {
		if value, ok := strings.CutPrefix(pair, name); ok && strings.HasPrefix(value, "=") {
			return unescape(value[1:]), true
		}
	}
	return "", false
}

func paramNamed(name string) func(string) bool {
	return func(pair string) bool { return strings.HasPrefix(pair, name+"=") }
}

// withParam sets one parameter and leaves the others' bytes alone.
func withParam(encoded, name, value string) string {
	pair := name + "=" + url.QueryEscape(value)
	if encoded == "" {
		return pair
	}
	pairs := strings.Split(encoded, "&")
	if at := slices.IndexFunc(pairs, paramNamed(name)); at >= 0 {
		pairs[at] = pair
		return strings.Join(pairs, "&")
	}
	return encoded + "&" + pair
}

func withoutParam(encoded, name string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(encoded, "&"), paramNamed(name)), "&")
}

func withQueryParam(address, name, value string) string {
	base, query, _ := strings.Cut(address, "?")
	return base + "?" + withParam(query, name, value)
}
