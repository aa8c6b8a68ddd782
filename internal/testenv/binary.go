package testenv

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Binary returns the path of whyhook, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build keeps one binary for each checkout, so that the go command links it
// again only when the source has changed, however many packages ask.
var build = sync.OnceValues(func() (string, error) {
	listed, err := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", "whyhook").Output()
	if err != nil {
		return "", fmt.Errorf("list whyhook's packages: %w", err)
	}
	dirs := strings.FieldsFunc(string(listed), func(r rune) bool { return r == '\n' })
	for _, dir := range dirs {
		_, _ = os.ReadDir(dir) // go test caches a result until a file that the test itself read changes.
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	checkout := sha256.Sum256([]byte(dirs[len(dirs)-1]))
	dir := filepath.Join(cache, "whyhook-test", fmt.Sprintf("%x", checkout[:6]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", dir+string(filepath.Separator), "whyhook").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build whyhook: %w\n%s", err, output)
	}
	return exec.LookPath(filepath.Join(dir, "whyhook"))
})
