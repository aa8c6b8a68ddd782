package queue

import (
	"database/sql"
	"fmt"

	"whyhook/tunnel/relay"
)

// A group this large takes no more, so that it bounds the WAL and what one failure refuses.
const maxGroupBytes = 8 << 20

// group is the deliveries that share one synced commit. Its first member makes it.
type group struct {
	members []member
	bytes   int
	done    chan struct{}
	err     error
}

type member struct {
	tunnel string
	relay.Delivery
}

// Push stores a delivery, and returns once it is synced.
func (q *Queue) Push(name string, d relay.Delivery) error {
	q.mu.Lock()
	first := q.next == nil || q.next.bytes >= maxGroupBytes
	if first {
		q.next = &group{done: make(chan struct{})}
	}
	g := q.next
	g.members, g.bytes = append(g.members, member{name, d}), g.bytes+len(d.Raw)
	q.mu.Unlock()
	if first {
		g.err = q.store(g)
		close(g.done)
	}
	<-g.done
	return g.err
}

func (q *Queue) store(g *group) error {
	q.writing.Lock()
	defer q.writing.Unlock()
	q.mu.Lock()
	if q.next == g {
		q.next = nil
	}
	q.mu.Unlock()
	if err := q.space.Check(); err != nil {
		return fmt.Errorf("%w: %w", relay.ErrDiskFull, err)
	}
	return q.commit(func(tx *sql.Tx) error {
		insert, err := tx.Prepare(`INSERT INTO delivery VALUES (?, ?, ?, ?, ?)`)
		if err != nil {
			return err
		}
		defer insert.Close()
		for _, m := range g.members {
			if _, err := insert.Exec(m.tunnel, m.ID[:], m.At.UnixNano(), m.Origin, m.Raw); err != nil {
				return err
			}
		}
		return nil
	})
}
