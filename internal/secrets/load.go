// Package secrets finds the user's secrets, and keeps them and a sender's
// credentials out of whatever whyhook stores, shows or sends back.
package secrets

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whyhook/inspect"
)

const (
	minCandidate = 16      // bytes, for a value that bears no usual name
	maxFile      = 1 << 20 // bytes in a secret file or an env file

	environment = "environment"
)

// defaultEnvFiles are in the order in which they override one another.
var defaultEnvFiles = []string{".env.development.local", ".env.local", ".env.development", ".env"}

// Sources says where secrets come from.
type Sources struct {
	Values   []string // --secret
	EnvVars  []string // --secret-env
	Files    []string // --secret-file
	EnvFiles []string // --env-file; with none, the default files in Dirs
	Dirs     []string
	// Isolated takes candidates from the env files alone, and names those files without their folder.
	Isolated bool
}

// Load returns the configured secrets, then the candidates. A value comes
// before any that it would override in the user's own program.
func Load(src Sources, usualNames []string) ([]inspect.Secret, error) {
	var defined []inspect.Secret
	for _, path := range src.envFiles() {
		found, err := readEnvFile(path)
		if err != nil && len(src.EnvFiles) > 0 { // Nobody asked for a default file, so it stops nothing.
			return nil, fmt.Errorf("--env-file %s: %w", path, err)
		}
		defined = append(defined, found...)
	}
	secrets, err := src.configured(defined)
	if err != nil {
		return nil, err
	}

	type variable struct{ name, value string }
	seen := make(map[variable]bool)
	for _, secret := range secrets {
		seen[variable{secret.Name, secret.Value}] = true
	}
	if src.Isolated {
		for i := range defined {
			defined[i].Origin = filepath.Base(defined[i].Origin)
		}
	} else {
		defined = append(fromEnvironment(usualNames), defined...)
	}
	for _, candidate := range defined {
		key := variable{candidate.Name, candidate.Value}
		if !seen[key] && (len(candidate.Value) >= minCandidate || slices.Contains(usualNames, candidate.Name)) {
			seen[key] = true
			secrets = append(secrets, candidate)
		}
	}
	return secrets, nil
}

// Private returns what a Masker should know besides the result of Load: values
// too short to be candidates, and passwords in the environment.
func Private(src Sources) []inspect.Secret {
	var private []inspect.Secret
	for _, path := range src.envFiles() {
		if isRegular(path) { // A pipe cannot be read a second time.
			found, _ := readEnvFile(path) // Load reports the error.
			private = append(private, found...)
		}
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if kindOf(name) == secretName || strings.Contains(value, "://") {
			private = append(private, inspect.Secret{Value: value, Name: name, Origin: environment})
		}
	}
	return private
}

// Stamp changes when any file that Load reads does. It opens none of them.
func (s Sources) Stamp() string {
	var stamp strings.Builder
	for _, path := range slices.Concat(s.Files, s.envFiles()) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			fmt.Fprintf(&stamp, "%s %d %d\n", path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}

func (s Sources) configured(defined []inspect.Secret) ([]inspect.Secret, error) {
	var secrets []inspect.Secret
	for _, name := range s.EnvVars {
		inSight := append(fromEnvironment([]string{name}), defined...)
		at := slices.IndexFunc(inSight, func(secret inspect.Secret) bool { return secret.Name == name })
		if at < 0 {
			return nil, unsetVariable(name)
		}
		secrets = append(secrets, inSight[at])
	}
	for _, path := range s.Files {
		data, err := readFile(path)
		if err != nil {
			return nil, fmt.Errorf("--secret-file %s: %w", path, err)
		}
		secrets = append(secrets, inspect.Secret{Value: string(data), Origin: path})
	}
	for _, value := range s.Values {
		secrets = append(secrets, inspect.Secret{Value: value, Origin: "--secret"})
	}
	for i := range secrets {
		secrets[i].Configured = true
	}
	return secrets, nil
}

// unsetVariable repeats the name only if it looks like one: "--secret-env $NAME" passes the secret itself.
func unsetVariable(name string) error {
	const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"
	looksRandom := len(name) >= minCandidate && !strings.Contains(name, "_")
	if name == "" || strings.Trim(name, capitals) != "" || looksRandom {
		return errors.New("--secret-env: no such variable is set or defined in an env file; give the variable's name, without $, and not its value")
	}
	return fmt.Errorf("--secret-env %s: the variable is not set, and no env file defines it; export it, or name its file with --env-file", name)
}

func fromEnvironment(names []string) []inspect.Secret {
	var set []inspect.Secret
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			set = append(set, inspect.Secret{Value: value, Name: name, Origin: environment})
		}
	}
	return set
}

// envFiles lists the env files to read, the one that overrides the others first.
func (s Sources) envFiles() []string {
	paths := slices.Clone(s.EnvFiles)
	if len(paths) > 0 {
		slices.Reverse(paths)
		return paths
	}
	for _, dir := range s.Dirs {
		for _, name := range defaultEnvFiles {
			// A Python virtual environment is often a folder named .env.
			if path := relative(filepath.Join(dir, name)); isRegular(path) && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// relative keeps the user's home folder out of findings, which get shared.
func relative(path string) string {
	if here, err := os.Getwd(); err == nil {
		if short, err := filepath.Rel(here, path); err == nil && sameFile(short, path) {
			return short
		}
	}
	return path
}

// sameFile is false where ".." leads out of a symbolic link.
func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// readFile's errors leave the path for the caller to name.
func readFile(path string) (data []byte, err error) {
	defer func() {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if data, err = io.ReadAll(io.LimitReader(file, maxFile+1)); len(data) > maxFile {
		return nil, errors.New("the file is over the limit of 1 MiB")
	}
	return data, err
}
