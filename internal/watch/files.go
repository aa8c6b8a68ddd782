package watch

import (
	"path/filepath"
	"slices"
	"strings"
)

// fileKind is what a change to a file can mean. Only known kinds count, so the
// logs and databases that a replay writes cannot cause another.
type fileKind int

const (
	other fileKind = iota
	code           // only a person writes it
	data           // configuration, unless the handler is seen to write it
)

const (
	codeExtensions = ".js .mjs .cjs .jsx .ts .mts .cts .tsx .vue .svelte .astro .py .rb .ru .php .go .java .kt .scala .groovy .clj " +
		".cs .fs .rs .ex .exs .erl .swift .dart .lua .pl .hs .ml .c .cc .cpp .h .sh .zig .cr .nim .r .env"
	dataExtensions = ".json .jsonc .yaml .yml .toml .ini .conf .cfg .properties .xml"
	ignoredFolders = "node_modules __pycache__ venv site-packages vendor log logs tmp temp var storage cache coverage target"
)

func kindOf(name string) fileKind {
	extension := strings.ToLower(filepath.Ext(name))
	switch {
	case strings.HasPrefix(name, ".env") && !strings.HasSuffix(name, "~") && !strings.HasPrefix(extension, ".sw"):
		return code
	case strings.HasPrefix(name, "."):
		return other
	case slices.Contains(strings.Fields(codeExtensions), extension):
		return code
	case slices.Contains(strings.Fields(dataExtensions), extension):
		return data
	}
	return other
}

func ignoredFolder(name string) bool {
	return strings.HasPrefix(name, ".") || slices.Contains(strings.Fields(ignoredFolders), name)
}
