package process

import (
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/decklog/decklog/internal/testenv"
)

func TestStderrLosesItsSecretsAndNothingElse(t *testing.T) {
	const (
		pause  = "\x00" // the server says nothing for a while
		moment = "\x01" // or not quite as long as a prompt waits
		stack  = "    at /srv/projects/shop/packages/server/source/index.js:1:1\nlevel=\n"
		signIn = "Visit https://login.example.org/authorize?response_type=code&client_id=9f2c41d07be35a68&state=Xk3vQ9pLm2Zr8TbW4nYc" +
			"&code_challenge=E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM&code_challenge_method=S256 and enter the code WDJB-MJHT\n"
		trace = "\x1b[31mError\x1b[0m: no token for ada@example.org\r\n    at Lexer.next (/srv/app/lexer.js:12:7) \xff\n"
	)
	token, body := "gh"+"p_"+strings.Repeat("aB3dE6gH9", 4), strings.Repeat("MIIEvQIBADANBgkq", 4)
	begin, end := "-----BEGIN PRIVATE"+" KEY-----\n", "-----END PRIVATE"+" KEY-----\n"
	long := strings.Repeat("word ", (maxLine-10)/5)
	talk := strings.Repeat("a request came in\n", keyGap/10)
	for name, c := range map[string]struct {
		writes []string
		want   string
	}{
		"lines":           {[]string{"using " + token + "\nDB_PASSWORD=plum-4471\n"}, "using [secret]\nDB_PASSWORD=[secret]\n"},
		"headers":         {[]string{"> Authorization: Bearer " + body[:30] + "\n"}, "> Authorization: Bearer [secret]\n"},
		"an address":      {[]string{"\x1b[1mpostgres://app:plum-4471@db/shop\n"}, "\x1b[1mpostgres://app:[secret]@db/shop\n"},
		"JSON":            {[]string{`{"level":30,"apiKey":"plum-4471"}` + "\n"}, `{"level":30,"apiKey":"[secret]"}` + "\n"},
		"in two writes":   {[]string{"using " + token[:9], token[9:] + "\n"}, "using [secret]\n"},
		"after a pause":   {[]string{"password=", pause, "plum-4471\n"}, "password=[secret]\n"},
		"a prompt":        {[]string{"Continue? ", pause, "[y/N] ", pause}, "Continue? [y/N] "},
		"a private key":   {[]string{begin, body + "\n", "Qk4=\n", end, body + "\n"}, begin + "[secret]\n[secret]\n" + end + body + "\n"},
		"a key's name":    {[]string{"it must start with " + begin, stack}, "it must start with " + begin + stack},
		"a key cut short": {[]string{begin, body + "\n", "at main\n", stack}, begin + "[secret]\nat main\n" + stack},
		"a key's end":     {[]string{begin, body + "\n", body[:12] + "\n", end}, begin + "[secret]\n[secret]\n" + end},
		"a key amid talk": {[]string{begin, body + "\n", talk, body + "\n", end}, begin + "[secret]\n" + talk + "[secret]\n" + end},
		"long after":      {[]string{begin, strings.Repeat(talk, 10), body + "\n"}, begin + strings.Repeat(talk, 10) + body + "\n"},
		"a key's headers": {[]string{begin, "Proc-Type: 4\nDEK-Info: x\n\n", body + "\n", end}, begin + "Proc-Type: 4\nDEK-Info: x\n\n[secret]\n" + end},
		"a busy server":   {[]string{"one", moment, "\nusing " + token[:9], moment, token[9:] + "\n"}, "one\nusing [secret]\n"},
		"for a person":    {[]string{signIn, trace}, signIn + trace},
		"an endless line": {[]string{long, token[:20], token[20:] + " ", long, long, pause}, long + "[secret] " + long + long},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out testenv.Buffer
			m := &maskedLines{out: &out}
			for _, text := range c.writes {
				switch text {
				case pause:
					time.Sleep(2 * promptWait)
				case moment:
					time.Sleep(promptWait * 3 / 4)
				default:
					_, _ = io.WriteString(m, text)
				}
			}
			if got := out.String(); got != c.want || len(m.line) > maxLine {
				t.Errorf("%s: got %.400q, and %d bytes are held", name, got, len(m.line))
			}
		})
	}
}

func TestAServersLastWordsOnStderrComeMasked(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	var out testenv.Buffer
	p, err := Start([]string{"sh", "-c", "printf 'cannot connect with DB_PASSWORD=plum-4471' >&2"}, nil, &out)
	if err != nil {
		t.Fatal(err)
	}
	p.Stop(t.Context())
	p.Close()
	testenv.Eventually(t, "the masked line", func() bool { return out.String() == "cannot connect with DB_PASSWORD=[secret]" })
}
