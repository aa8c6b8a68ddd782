package scheme

import (
	"bytes"
	"context"
	"crypto"
	"crypto/hmac"
	"hash"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Discover searches the usual HMAC recipes for one by which a secret gives a
// digest that the request carries. It returns that recipe as a scheme, and the
// secret's index. It gives up when ctx ends.
func Discover(ctx context.Context, m Message, secrets []string) (*Scheme, int, bool) {
	seen := survey(m.Request)
	keys := trialKeys(secrets)
	if len(seen.digests) == 0 || len(keys) == 0 {
		return nil, 0, false
	}
	var trials []trial
	for _, key := range keys {
		for _, algorithm := range seen.hashes() {
			trials = append(trials, trial{key, algorithm, hmac.New(algorithm.New, key.bytes)})
		}
	}
	for _, group := range recipesFor(seen) {
		for _, t := range trials {
			if ctx.Err() != nil {
				return nil, 0, false
			}
			for _, hit := range t.run(group, m.Request.Body(), seen.digests) {
				if s := hit.scheme(m, seen, secrets[t.key.secret]); s != nil {
					return s, t.key.secret, true
				}
			}
		}
	}
	return nil, 0, false
}

type trialKey struct {
	secret int
	rule   KeyRule
	bytes  []byte
}

var secretPrefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z]{2,10}_((?:test|live)_)?`) })

// trialKeys reads each secret as text and decoded, with and without a prefix such as "whsec_".
func trialKeys(secrets []string) []trialKey {
	var keys []trialKey
	for i, secret := range secrets {
		first := len(keys)
		for _, prefix := range slices.Compact([]string{"", secretPrefix().FindString(secret)}) {
			for _, decoding := range []Decoding{KeyText, KeyHex, KeyBase64, KeyBase64URL} {
				rule := KeyRule{Prefix: prefix, Decode: decoding}
				key, err := rule.Key(secret)
				if err == nil && !slices.ContainsFunc(keys[first:], func(k trialKey) bool { return bytes.Equal(k.bytes, key.Bytes) }) {
					keys = append(keys, trialKey{i, rule, key.Bytes})
				}
			}
		}
	}
	return keys
}

type trial struct {
	key  trialKey
	hash crypto.Hash
	mac  hash.Hash
}

// run hashes the body once for all the recipes that put the same bytes before it.
func (t trial) run(group *recipeGroup, body []byte, digests []digestSpan) []discovery {
	t.mac.Reset()
	t.mac.Write(group.head)
	t.mac.Write(body)
	var hits []discovery
	var room [64]byte
	for _, r := range group.recipes {
		mac := t.mac
		if len(r.tail) > 0 {
			clone, err := t.mac.(hash.Cloner).Clone()
			if err != nil {
				continue
			}
			mac = clone
			mac.Write(r.tail)
		}
		sum := mac.Sum(room[:0])
		for _, digest := range digests {
			if hmac.Equal(sum, digest.sum) {
				hits = append(hits, discovery{r, digest, t.hash, t.key.rule})
			}
		}
	}
	return hits
}

// recipe is one way to lay out the signed content.
type recipe struct {
	tag    string
	order  []*value // nil stands for the body
	joints [2]string
	tail   []byte // what follows the body
}

func (r recipe) write(text func(*value) string, body string) string {
	pieces := []string{r.tag}
	for i, v := range r.order {
		if i > 0 {
			pieces = append(pieces, r.joints[i-1])
		}
		if v == nil {
			pieces = append(pieces, body)
		} else {
			pieces = append(pieces, text(v))
		}
	}
	return strings.Join(pieces, "")
}

type recipeGroup struct {
	head    []byte // what precedes the body
	recipes []recipe
}

var joints = []string{".", ":", "", "\n"}

// recipesFor lists the recipes, the likeliest first: no tag before a tag, and one joint before two.
func recipesFor(seen *sighting) []*recipeGroup {
	var groups []*recipeGroup
	orders := seen.orders()
	for _, mixed := range []bool{false, true} {
		byHead, tried := map[string]*recipeGroup{}, map[string]bool{}
		add := func(r recipe) {
			const body = "\x00" // No header holds it.
			written := r.write(func(v *value) string { return v.text }, body)
			if tried[written] {
				return
			}
			tried[written] = true
			head, tail, _ := bytes.Cut([]byte(written), []byte(body))
			if byHead[string(head)] == nil {
				byHead[string(head)] = &recipeGroup{head: head}
				groups = append(groups, byHead[string(head)])
			}
			r.tail = tail
			byHead[string(head)].recipes = append(byHead[string(head)].recipes, r)
		}
		for _, tag := range append([]string{""}, seen.tags...) {
			for _, order := range orders {
				for _, r := range layoutsOf(order, tag, mixed) {
					add(r)
				}
			}
		}
	}
	return groups
}

// layoutsOf joins the parts in each way. A tag ends in ":" or in the first joint.
func layoutsOf(order []*value, tag string, mixed bool) []recipe {
	var recipes []recipe
	for _, first := range joints {
		for _, second := range joints {
			if (first != second) != mixed || mixed && len(order) < 3 {
				continue
			}
			r := recipe{order: order, joints: [2]string{first, second}}
			if tag != "" && !mixed {
				r.tag = tag + first
				recipes = append(recipes, r)
			}
			if tag != "" {
				r.tag = tag + ":"
			}
			recipes = append(recipes, r)
		}
	}
	return recipes
}

// orders lists the body with any one timestamp and any one id, in every order.
func (seen *sighting) orders() [][]*value {
	orders := [][]*value{{nil}}
	for _, v := range slices.Concat(seen.times, seen.ids) {
		orders = append(orders, []*value{v, nil}, []*value{nil, v})
	}
	for _, id := range seen.ids {
		for _, t := range seen.times {
			orders = append(orders, []*value{id, t, nil}, []*value{t, id, nil}, []*value{t, nil, id},
				[]*value{id, nil, t}, []*value{nil, t, id}, []*value{nil, id, t})
		}
	}
	return orders
}
