package cli

import (
	"os"
	"runtime/debug"
)

// tuneRuntime suits the collector to a server whose live heap is small and whose
// garbage is plenty. GOGC and GOMEMLIMIT still have the last word.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(80 << 20)
	}
}
