package cli

import (
	"os"
	"runtime/debug"
)

// Both servers make plenty of garbage beside a small live heap, which by default
// would have the collector run hundreds of times a second.

// tuneListener trades memory for speed up to a soft limit. GOGC and GOMEMLIMIT still have the last word.
func tuneListener() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(80 << 20)
	}
}

// relayBallast counts as live heap but is never touched, so it takes no memory itself. A limit would
// not suit a relay, whose live heap grows with its tunnels: past the limit, the collector would never rest.
func relayBallast() []byte { return make([]byte, 24<<20) }
