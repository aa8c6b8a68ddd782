package tui

import (
	"context"
	"slices"

	"whyhook/internal/session"
)

// list is a window on the record, newest first. It holds a few screens of rows, however many there are.
type list struct {
	window
	query  query
	loaded bool // the rows are those of the query
	cursor int  // in rows
	top    int
	pinned bool // the user has chosen a delivery, so new ones no longer move the cursor

	// Keys that outrun the rows at hand take effect when more are read.
	toOldest bool
	owed     int
}

// query is what the user has narrowed the list to.
type query struct {
	typed    string
	failures bool
}

// window is consecutive matching deliveries.
type window struct {
	rows                 []session.Delivery
	moreNewer, moreOlder bool
}

// The anchors that are not a delivery's id.
const (
	newest int64 = 0
	oldest int64 = -1
)

// readWindow reads up to reach deliveries on each side of the anchor. An anchoring
// delivery stays when it no longer matches, so that a failure can be seen to turn green.
func readWindow(ctx context.Context, s *session.Session, q query, anchor int64, reach int) (w window, err error) {
	parsed := session.ParseQuery(q.typed)
	parsed.Failures = q.failures
	filter, err := s.Filter(parsed)
	if err != nil {
		return w, err
	}
	var ids []int64
	if anchor != newest {
		above := filter
		above.AfterID, above.OldestFirst = max(anchor, 0), true
		if ids, err = s.Find(ctx, above, reach); err != nil {
			return w, err
		}
		slices.Reverse(ids)
		w.moreNewer = len(ids) == reach
	}
	if anchor > 0 {
		ids = append(ids, anchor)
	}
	if anchor != oldest {
		filter.BeforeID = anchor
		below, err := s.Find(ctx, filter, reach)
		if err != nil {
			return w, err
		}
		ids, w.moreOlder = append(ids, below...), len(below) == reach
	}
	w.rows, err = s.Describe(ctx, ids)
	return w, err
}

func (l *list) selected() *session.Delivery {
	if len(l.rows) == 0 {
		return nil
	}
	return &l.rows[l.cursor]
}

// anchor is what the next window is read around.
func (l *list) anchor() int64 {
	if l.toOldest {
		return oldest
	}
	if d := l.selected(); d != nil && l.pinned && l.loaded {
		return d.ID
	}
	return newest
}

// take shows a window, with the cursor on the same delivery and screen row. It
// refuses one that the user has left behind since it was asked for.
func (l *list) take(w window, anchor int64) bool {
	wanted, cursor := l.anchor(), 0
	switch {
	case wanted <= newest && anchor != wanted:
		return false
	case wanted == oldest:
		cursor, l.top = len(w.rows)-1, 0
	case wanted != newest:
		cursor = slices.IndexFunc(w.rows, func(d session.Delivery) bool { return d.ID <= wanted })
		if anchor != wanted && (cursor < 0 || w.rows[cursor].ID != wanted) {
			return false
		}
		if cursor < 0 { // It was pruned, with all that was older.
			cursor = len(w.rows) - 1
		}
		l.top += cursor - l.cursor
	}
	l.window, l.cursor, l.loaded = w, max(cursor, 0), true
	l.pinned, l.toOldest = wanted != newest, false
	if owed := l.owed; owed != 0 {
		l.owed = 0
		l.move(owed)
	}
	return true
}

func (l *list) move(rows int) {
	if !l.loaded || l.toOldest || l.owed != 0 || !l.pinned && l.moreNewer {
		l.owed += rows
	} else if len(l.rows) > 0 {
		wanted := l.cursor + rows
		l.cursor, l.pinned = min(max(wanted, 0), len(l.rows)-1), true
		if wanted < l.cursor && l.moreNewer || wanted > l.cursor && l.moreOlder {
			l.owed = wanted - l.cursor
		}
	}
}

// follow lets go of the chosen delivery, for the newest.
func (l *list) follow() {
	if l.pinned, l.toOldest, l.owed = false, false, 0; !l.moreNewer {
		l.cursor = 0
	}
}

// runsShort reports whether the cursor is within a screen of rows that are not read yet.
func (l *list) runsShort(height int) bool {
	return l.moreNewer && l.cursor < height || l.moreOlder && len(l.rows)-l.cursor <= height
}

// scrollToCursor keeps the cursor on a screen of this height, and that screen full.
func (l *list) scrollToCursor(height int) {
	l.top = max(0, min(l.top, l.cursor, len(l.rows)-height), l.cursor-height+1)
}
