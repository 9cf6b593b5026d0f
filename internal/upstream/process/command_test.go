package process

import (
	"strings"
	"testing"
)

func TestBatchLine(t *testing.T) {
	const script = `C:\Program Files\nodejs\npx.cmd`
	for argument, want := range map[string]string{
		`@scope/server`: `@scope/server`,
		`C:\notes\`:     `C:\notes\`,
		``:              `""`,
		`two words`:     `"two words"`,
		`a&b|c>d`:       `"a&b|c>d"`,
		`pkg@^1.2`:      `"pkg@^1.2"`,
		`a=b,c;(d)!`:    `"a=b,c;(d)!"`,
		`%PATH%`:        `"%%cd:~,%PATH%%cd:~,%"`,
		`{"a":"b&c"}`:   `"{""a"":""b&c""}"`,
		`ends in "`:     `"ends in """`,
		`a\"b`:          `"a\\""b"`,
		`C:\my notes\`:  `"C:\my notes\\"`,
	} {
		want = `cmd.exe /d /e:on /v:off /s /c ""` + script + `" -y ` + want + `"`
		if got, err := batchLine(script, []string{"-y", argument}); got != want || err != nil {
			t.Errorf("%s:\n got %s, %v\nwant %s", argument, got, err, want)
		}
	}
}

func TestBatchLineRefusesALineBreak(t *testing.T) {
	for _, argument := range []string{"private\nmore", "private\r"} {
		if line, err := batchLine("npx.cmd", []string{argument}); err == nil || strings.Contains(err.Error(), "private") {
			t.Errorf("%q: got %q, %v", argument, line, err)
		}
	}
}
