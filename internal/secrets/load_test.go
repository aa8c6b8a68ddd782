package secrets

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"whyhook/inspect"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func values(secrets []inspect.Secret, name string) []string {
	var all []string
	for _, secret := range secrets {
		if secret.Name == name {
			all = append(all, secret.Value)
		}
	}
	return all
}

func TestEnvFileReadings(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("A=1\r\nS=pässword\r\n")
	for content, want := range map[string][]string{
		"S=plain":                       {"plain"},
		"export  S = spaced  \r\nB=1":   {"spaced"},
		"\ufeffS=bom\n":                 {"bom"},
		"A=1\rS=old mac\r":              {"old mac"},
		utf16:                           {"pässword"},
		"S: yaml\n":                     {"yaml"},
		"# S=no\nS=\"q # q\" # comment": {"q # q"},
		"S=a # one # two":               {"a", "a # one # two"},
		"export\u00a0S=a\u00a0# b":      {"a", "a\u00a0# b"},
		"S=a#b":                         {"a#b", "a"},
		"S=":                            {""},
		"S='$A\\n'":                     {`$A\n`},
		"S=`tick`":                      {"tick"},
		`S="a\nb\""`:                    {"a\nb\"", `a\nb\"`},
		"S=\"-----BEGIN\r\nAB==\r\n\"":  {"-----BEGIN\nAB==\n"},
		`S="{"a":"b"}"`:                 {`{"a":"b"}`},
		`S='ends in \'`:                 {`ends in \`},
		"S=pa$word1":                    {"pa$word1", "pa"},
		"A=x\nS=${A}y":                  {"xy", "${A}y"},
		"S=${NOWHERE_SET:-z}":           {"z", "${NOWHERE_SET:-z}"},
		`S=a\$b`:                        {"a$b", `a\$b`},
		"S=a${b":                        {"a${b"},
		"S=first\nS=second":             {"second", "first"},
		"A=\"open\nS=\"after\"\n":       {"after"},
		"what is this\nS=after":         {"after"},
	} {
		found, _ := readEnvFile(write(t, filepath.Join(t.TempDir(), ".env"), content))
		if got := values(found, "S"); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
}

func TestReferencesCannotExplode(t *testing.T) {
	found, _ := parseEnv("", "A=0123456789\n"+strings.Repeat("A=$A$A$A$A\n", 100))
	total := 0
	for _, secret := range found {
		total += len(secret.Value)
	}
	if total > 2*maxExpansion {
		t.Errorf("the values hold %d bytes", total)
	}
}

func TestLoad(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, ".env", "USUAL=short\nSHORT=0123456789abcde\nLONG=0123456789abcdef\nNAMED=from-env\nan odd line\nEMPTY=hidden\n")
	write(t, ".env.local", "NAMED=from-local\n")
	if err := os.Mkdir(".env.development", 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("EMPTY", "")
	t.Setenv("USUAL", "exported")
	t.Setenv("UNRELATED", "0123456789abcdefgh")
	here, _ := os.Getwd()
	got, err := Load(Sources{
		Values: []string{" typed\n"}, EnvVars: []string{"NAMED", "EMPTY"},
		Files: []string{write(t, "key", "\ufeffkey\r\n")}, Dirs: []string{here, here},
	}, []string{"USUAL"})
	want := []inspect.Secret{
		{Value: "from-local", Name: "NAMED", Origin: ".env.local", Configured: true},
		{Value: "", Name: "EMPTY", Origin: "environment", Configured: true},
		{Value: "\ufeffkey\r\n", Origin: "key", Configured: true},
		{Value: " typed\n", Origin: "--secret", Configured: true},
		{Value: "exported", Name: "USUAL", Origin: "environment"},
		{Value: "0123456789abcdef", Name: "LONG", Origin: ".env"},
		{Value: "short", Name: "USUAL", Origin: ".env"},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestLoadErrorsNameTheCauseAndNoValue(t *testing.T) {
	t.Chdir(t.TempDir())
	for want, src := range map[string]Sources{
		"NOWHERE_SET: the variable is not set":  {EnvVars: []string{"NOWHERE_SET"}},
		"and not its value":                     {EnvVars: []string{"whsec_hunter2"}},
		"--secret-file absent: ":                {Files: []string{"absent"}},
		"--env-file absent: ":                   {EnvFiles: []string{"absent"}},
		"odd: line 3: not NAME=value":           {EnvFiles: []string{write(t, "odd", "A='x\ny'\nmy hunter2\n")}},
		"line 1: the quote that opens the valu": {EnvFiles: []string{write(t, "open", "A=\"hunter2\n")}},
		"over the limit of 1 MiB":               {Files: []string{write(t, "big", strings.Repeat("x", maxFile+1))}},
	} {
		if _, err := Load(src, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStampFollowsFiles(t *testing.T) {
	dir := t.TempDir()
	src := Sources{Dirs: []string{dir}}
	none := src.Stamp()
	write(t, filepath.Join(dir, ".env"), "A=1")
	created := src.Stamp()
	if created == none || created != src.Stamp() {
		t.Error("the stamp does not follow a new file")
	}
	if write(t, filepath.Join(dir, ".env"), "A=12"); src.Stamp() == created {
		t.Error("the stamp does not follow an edit")
	}
}

func FuzzEnvFile(f *testing.F) {
	f.Add("export A=\"x\\\"\n$B\" # c\nB='${A:-y}'\nC=`\n")
	f.Fuzz(func(t *testing.T, text string) {
		found, _ := parseEnv("", "BEFORE=kept\n"+text)
		if !slices.Contains(values(found, "BEFORE"), "kept") {
			t.Error("a later line lost an earlier one")
		}
		NewMasker(found, nil)
	})
}
