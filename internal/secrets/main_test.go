package secrets

import (
	"flag"
	"testing"
)

// TestMain seeds the property tests. -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // rapid defines the flag.
	m.Run()
}
