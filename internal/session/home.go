package session

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/adrg/xdg"

	"whyhook/inspect/scheme"
)

// ProjectRoot returns the git root above dir, or else dir.
func ProjectRoot(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for at := dir; ; at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, ".git")); err == nil {
			return at
		}
		if at == filepath.Dir(at) {
			return dir
		}
	}
}

// DefaultHome returns a project's own data folder, under the user's data directory.
func DefaultHome(projectRoot string) string {
	sum := sha256.Sum256([]byte(projectRoot))
	return filepath.Join(xdg.DataHome, "whyhook", fmt.Sprintf("%s-%x", filepath.Base(projectRoot), sum[:4]))
}

// SchemeDirs returns the folders where a user keeps scheme files: their own, then the project's.
func SchemeDirs(projectRoot string) []string {
	return []string{filepath.Join(xdg.ConfigHome, "whyhook", "schemes"), filepath.Join(projectRoot, ".whyhook", "schemes")}
}

func loadSchemes(paths []string) (*scheme.Registry, error) {
	var own []*scheme.Scheme
	for _, path := range paths {
		files, err := schemeFiles(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			data, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			parsed, err := scheme.Parse(file, data)
			if err != nil {
				return nil, err
			}
			own = append(own, parsed)
		}
	}
	if len(own) == 0 {
		return scheme.Builtin(), nil
	}
	return scheme.Builtin().With(own...), nil
}

func schemeFiles(path string) (files []string, err error) {
	const extension = ".toml"
	if info, err := os.Stat(path); filepath.Ext(path) == extension || err == nil && !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == extension {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, err
}
