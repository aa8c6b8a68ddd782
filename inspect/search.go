package inspect

import (
	"cmp"
	"hash/maphash"
	"slices"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
)

// start is a secret to search from.
type start struct {
	*held
	keyOf mistake.KeyFunc
}

// explanation is a way of signing that reaches the goal.
type explanation struct {
	mistake.Signing
	from start
}

// variant is a signing with one mistake, kept to be paired with a second.
type variant struct {
	mistake.Signing
	made *mistake.Mistake
	odds mistake.Odds
	body uint64
}

// search looks for the mistakes, alone or in pairs, under which a goal is reached.
type search struct {
	*budget
	checker
	right  mistake.Signing
	starts []start
	steps  []*mistake.Mistake // the entries that leave the body alone
	bodies []*mistake.Mistake

	hashes  []*mistake.Mistake // nil, or another hash, for each that the digest's size allows
	limit   mistake.Odds       // of a mistake, or of the sum of two
	seed    maphash.Seed
	seen    map[attempt]bool
	singles []variant
	kept    int
	found   *explanation
}

// attempt is a hash of what is signed and how, so that nothing is tried twice.
type attempt uint64

func newSearch(b *budget, g goal, right mistake.Signing, starts []start, catalogue []*mistake.Mistake) *search {
	right = right.WithSecret(starts[0].Value, starts[0].keyOf)
	s := &search{budget: b, goal: g, right: right, starts: starts, seed: maphash.MakeSeed(), seen: map[attempt]bool{}}
	if g.possible(right.Algorithm) {
		s.hashes = append(s.hashes, nil)
	}
	for _, m := range catalogue {
		switch {
		case !g.varies(m.Step):
		case m.Step == mistake.Body:
			s.bodies = append(s.bodies, m)
		case m.Step == mistake.Algorithm && recomputableAs(right, m):
			if other, _ := right.With(m); g.possible(other.Algorithm) {
				s.hashes = append(s.hashes, m)
			}
		default:
			s.steps = append(s.steps, m)
		}
	}
	// A rewriting can give the same bytes as a smaller change, which is then the better explanation.
	slices.SortStableFunc(s.bodies, func(a, b *mistake.Mistake) int { return cmp.Compare(bodyRank(a), bodyRank(b)) })
	return s
}

// recomputableAs reports whether m only swaps the hash of a digest whose size then gives it away.
func recomputableAs(right mistake.Signing, m *mistake.Mistake) bool {
	other, ok := right.With(m)
	return ok && other.Algorithm.Hash != right.Algorithm.Hash && !right.Algorithm.Asymmetric()
}

func bodyRank(m *mistake.Mistake) int {
	if m.Code == finding.BodyWhitespace && m.Odds < mistake.Rare || m.Unwraps() {
		return -1
	}
	return int(m.Odds)
}

// run returns nil if nothing within the budget reaches the goal.
func (s *search) run() *explanation {
	if len(s.hashes) == 0 {
		return nil
	}
	limits := []mistake.Odds{mistake.Rare}
	switch cost := costOf(s.right); {
	case cost > dearTry: // The budget will not reach the end, so common pairs go before rare singles.
		limits = []mistake.Odds{mistake.Common, mistake.Rare}
	case cost < cheapTry:
		limits[0]++
	}
	for _, s.limit = range limits {
		if s.singles, s.kept = nil, 0; !s.alone() || !s.inPairs() {
			break
		}
	}
	if s.found == nil {
		s.found = s.check(0)
	}
	if s.found != nil {
		s.dropNeedless()
	}
	return s.found
}

// dropNeedless keeps an explanation from blaming a mistake that the other one makes irrelevant.
func (s *search) dropNeedless() {
	made := slices.DeleteFunc(slices.Clone(s.found.Mistakes), func(m *mistake.Mistake) bool { return m.Step == mistake.Format })
	for i := 0; i < len(made) && len(made) > 1; i++ {
		fewer, ok := s.right.WithSecret(s.found.from.Value, s.found.from.keyOf).With(slices.Delete(slices.Clone(made), i, i+1)...)
		if ok && fewer.HasKey() {
			if fewer, ok = s.goal.reached(fewer); ok {
				s.found.Signing = fewer
				return
			}
		}
	}
}

// alone tries each mistake by itself. Like every step of the search, it returns false once the search is over.
func (s *search) alone() bool {
	body := maphash.Bytes(s.seed, s.right.Body)
	if !s.try(s.right, body) {
		return false
	}
	distinct := map[attempt]bool{}
	for _, m := range s.steps {
		if m.Odds > s.limit {
			continue
		}
		if !s.try(s.right, body, m) {
			return false
		}
		if s.addsTo(distinct, m) {
			s.singles = append(s.singles, variant{s.right, m, m.Odds, body})
		}
	}
	return s.rewrite(s.right, s.bodies, true)
}

// addsTo reports whether the mistake gives, with any secret, a signing that no earlier one gave.
func (s *search) addsTo(distinct map[attempt]bool, m *mistake.Mistake) bool {
	before := len(distinct)
	for _, from := range s.starts {
		if signing, ok := s.right.WithSecret(from.Value, from.keyOf).With(m); ok {
			distinct[s.attemptOf(signing, 0)] = true
		}
	}
	return len(distinct) > before
}

// rewrite tries changes to the body, and then the guesses at what a serializer threw away.
func (s *search) rewrite(from mistake.Signing, mistakes []*mistake.Mistake, keep bool) bool {
	if len(mistakes) == 0 {
		return true
	}
	if keep && slices.ContainsFunc(mistakes, (*mistake.Mistake).Unwraps) {
		mistakes = slices.Concat(mistakes, from.Guesses())
	}
	kept := map[uint64]int{}
	for _, m := range mistakes {
		if m.Odds > s.limit {
			continue
		}
		changed, ok := from.With(m)
		if !ok {
			if !s.spend(len(from.Body) / 2) {
				return false
			}
			continue
		}
		body := maphash.Bytes(s.seed, changed.Body)
		if !s.spend(costOfWriting(changed.Body)) || !s.try(changed, body) {
			return false
		}
		if at, repeated := kept[body]; repeated {
			s.singles[at].odds = min(s.singles[at].odds, m.Odds)
		} else if s.kept += len(changed.Body); keep && s.kept <= maxKeptBodies {
			kept[body] = len(s.singles)
			s.singles = append(s.singles, variant{changed, m, m.Odds, body})
		} else if keep {
			s.cutShort = true
		}
		// What lies under a wrapping is searched at once: the wrapping is plainly there.
		if keep && m.Unwraps() && !s.rewrite(changed, s.bodies, false) {
			return false
		}
	}
	return true
}

// inPairs tries the pairs of likely mistakes first.
func (s *search) inPairs() bool {
	for odds := mistake.Common; odds <= s.limit; odds++ {
		for i, first := range s.singles {
			if first.odds <= odds && !s.pair(i, odds-first.odds) {
				return false
			}
		}
	}
	return true
}

// pair adds to one single each second mistake that has these odds.
func (s *search) pair(i int, odds mistake.Odds) bool {
	first := s.singles[i]
	var made []*mistake.Mistake
	if first.made.Step != mistake.Body {
		made = append(made, first.made)
	}
	// A mistake in a secret or URL can hide another that did not apply by itself.
	if step := first.made.Step; (step == mistake.Key || step == mistake.URL) && first.odds == mistake.Common {
		for _, second := range s.steps {
			if second.Step == step && second.Odds == odds && second != first.made && !s.try(first.Signing, first.body, first.made, second) {
				return false
			}
		}
	}
	for _, second := range s.singles[:i] {
		if second.odds == odds && second.made.Step != mistake.Body && second.made.Step != first.made.Step &&
			!s.try(first.Signing, first.body, append(slices.Clip(made), second.made)...) {
			return false
		}
	}
	return true
}

// try makes the mistakes with each secret and each possible hash.
func (s *search) try(base mistake.Signing, body uint64, mistakes ...*mistake.Mistake) bool {
	for i, from := range s.starts {
		if i > 0 {
			base = base.WithSecret(from.Value, from.keyOf)
		}
		for _, hash := range s.hashes {
			made := mistakes
			if hash != nil {
				made = append([]*mistake.Mistake{hash}, mistakes...)
			}
			signing, ok := base.With(made...)
			if !ok || !s.isNew(signing, body) || !signing.HasKey() {
				continue
			}
			cost := costOf(signing) * (1 + s.goal.repeats)
			if !s.spend(cost) {
				return false
			}
			s.record(signing)
			if s.found = s.add(explanation{signing, from}, cost); s.found != nil {
				return false
			}
		}
	}
	return true
}

func (s *search) attemptOf(signing mistake.Signing, body uint64) attempt {
	id := maphash.Comparable(s.seed, [2]uint64{body, signing.KeyID(s.seed)}) ^ maphash.Comparable(s.seed, signing.Algorithm)
	id = maphash.Comparable(s.seed, id) ^ maphash.String(s.seed, signing.URL)
	for _, part := range signing.Content {
		id = maphash.Comparable(s.seed, id) ^ maphash.Comparable(s.seed, part)
	}
	return attempt(id)
}

func (s *search) isNew(signing mistake.Signing, body uint64) bool {
	id := s.attemptOf(signing, body)
	repeated := s.seen[id]
	s.seen[id] = true
	return !repeated
}
