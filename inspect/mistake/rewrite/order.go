package rewrite

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"
)

// Order is the order in which an object's fields come out.
type Order uint8

// The orders. All but AsGiven keep one field of each name.
const (
	AsGiven      Order = iota
	Inserted           // a repeated name keeps its first place and its last value
	IntegersLead       // JavaScript: names that are array indexes first, ascending
	Sorted
	TopSorted    // only the outermost object is sorted, as by PHP's ksort
	ShortestLead // PostgreSQL's jsonb and MySQL's JSON
	JavaHashMap
	TopHashMap    // only the outermost object is a HashMap
	IntegersTrail // undoes IntegersLead where such names came last
)

func (o Order) arrange(fields []member, depth int) []member {
	if o == AsGiven || len(fields) < 2 {
		return fields
	}
	fields = lastOfEach(fields)
	compare := o.comparison(len(fields), depth)
	if compare == nil || slices.IsSortedFunc(fields, compare) {
		return fields
	}
	fields = slices.Clone(fields)
	slices.SortStableFunc(fields, compare)
	return fields
}

func (o Order) comparison(size, depth int) func(a, b member) int {
	switch {
	case o == IntegersLead:
		return func(a, b member) int { return cmp.Compare(arrayIndex(a.key()), arrayIndex(b.key())) }
	case o == IntegersTrail:
		return func(a, b member) int {
			return cmp.Compare(arrayIndex(b.key())/notAnIndex, arrayIndex(a.key())/notAnIndex)
		}
	case o == Sorted, o == TopSorted && depth == 0:
		return func(a, b member) int { return bytes.Compare(a.key(), b.key()) }
	case o == ShortestLead:
		return func(a, b member) int {
			return cmp.Or(cmp.Compare(len(a.key()), len(b.key())), bytes.Compare(a.key(), b.key()))
		}
	case o == JavaHashMap, o == TopHashMap && depth == 0:
		buckets := uint32(16)
		for int(buckets)*3/4 < size {
			buckets *= 2
		}
		return func(a, b member) int { return cmp.Compare(javaHash(a.key())%buckets, javaHash(b.key())%buckets) }
	}
	return nil
}

func lastOfEach(fields []member) []member {
	const fewFields = 16
	if len(fields) <= fewFields && !repeatsName(fields) {
		return fields
	}
	places := make(map[string]int, len(fields))
	distinct := make([]member, 0, len(fields))
	for _, field := range fields {
		if place, seen := places[string(field.key())]; seen {
			distinct[place] = field
			continue
		}
		places[string(field.key())] = len(distinct)
		distinct = append(distinct, field)
	}
	return distinct
}

func repeatsName(fields []member) bool {
	for i, field := range fields {
		for _, earlier := range fields[:i] {
			if bytes.Equal(field.key(), earlier.key()) {
				return true
			}
		}
	}
	return false
}

const notAnIndex = math.MaxUint32

func arrayIndex(name []byte) uint64 {
	if len(name) == 0 || name[0] < '0' || name[0] > '9' || name[0] == '0' && len(name) > 1 {
		return notAnIndex
	}
	index, err := strconv.ParseUint(string(name), 10, 32)
	if err != nil {
		return notAnIndex
	}
	return index
}

func javaHash(name []byte) (hash uint32) {
	for _, r := range string(name) {
		if r > 0xffff {
			high, low := utf16.EncodeRune(r)
			hash, r = 31*hash+uint32(high), low
		}
		hash = 31*hash + uint32(r)
	}
	return hash ^ hash>>16
}
