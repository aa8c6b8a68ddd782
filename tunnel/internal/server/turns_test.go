package server

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLargeRequestsTakeTurnsAndNoneWaitsForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const patience = 5 * time.Second
		line := newTurns()
		await := func(want time.Duration) *turn {
			t.Helper()
			start := time.Now()
			got := line.await(largeAtOnce/2, patience)
			if waited := time.Since(start); waited != want {
				t.Errorf("waited %s, want %s", waited, want)
			}
			return got
		}
		first, _ := await(0), await(0)
		time.AfterFunc(time.Second, first.end)
		await(time.Second)

		gaveUp := await(patience)
		await(time.Millisecond).end()
		gaveUp.end()
		await(patience)
	})
}
