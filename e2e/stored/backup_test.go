package stored

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/decklog/decklog/e2e/rig"
	"github.com/decklog/decklog/internal/access/accesstest"
	"github.com/decklog/decklog/internal/store/storetest"
)

func released(t *testing.T) stored {
	s := stored{t, rig.NewHome(t, ""), filepath.Join("testdata", "1")}
	s.unpack()
	return s
}

// says runs a command, and checks how it ends and what it prints on either stream.
func (s stored) says(succeeds bool, command []string, want ...string) {
	s.Helper()
	said, err := s.Command(command...).CombinedOutput()
	if (err == nil) != succeeds {
		s.Fatalf("%s gave %v:\n%s", command, err, said)
	}
	for _, text := range want {
		if !bytes.Contains(said, []byte(text)) {
			s.Errorf("%s does not say %q:\n%s", command, text, said)
		}
	}
}

func TestReleasedHomeGoesToPostgreSQLAndBack(t *testing.T) {
	t.Parallel()
	first := released(t)
	config, file := string(first.read("home/decklog.yaml")), filepath.Join(t.TempDir(), "backup")
	key := rig.Lines[struct{ ID string }](t, first.read("keys.jsonl"))[0].ID
	second := stored{t, rig.NewHome(t, config+"store: '"+storetest.Postgres(t)+"'"), first.original}
	third := stored{t, rig.NewHome(t, config), first.original}

	first.says(true, []string{"backup", file, "--with-key"}, "holds the key file")
	second.says(true, []string{"restore", file}, "Voided 1 open approval", key, "no checkpoint")
	second.says(true, []string{"backup", file}, "The key file is not in it")
	equip(t, third.Home)
	third.says(true, []string{"restore", file}, "Voided 0 open approvals", key)

	for s, added := range map[stored]string{second: "restored expired", third: "restored expired restored"} {
		for _, command := range []string{"export", "keys list --json", "tools list --json"} {
			if !bytes.Equal(s.Home.Run(strings.Fields(command)...), first.Home.Run(strings.Fields(command)...)) {
				t.Errorf("%s differs", command)
			}
		}
		rest, extends := bytes.CutPrefix(s.Home.Run("audit", "export"), first.Home.Run("audit", "export"))
		var kinds []string
		for _, e := range rig.Lines[rig.Entry](t, rest) {
			kinds = append(kinds, e.Kind)
		}
		if !extends || strings.Join(kinds, " ") != added {
			t.Errorf("the trail goes on with %v", kinds)
		}
		s.Home.Run("audit", "verify", "--checkpoint", filepath.Join(s.original, "checkpoint.txt"), "--pubkey", filepath.Join(s.original, "audit.pub"))
		s.checkRetention()
		s.checkRows()
	}
	third.checkRollups(third.Path("decklog.db"))
	g := serve(t, third.Command)
	g.expect("paused", "ship", `{}`)
	third.Home.Run("resume")
	g.expect("", "ship", `{}`) // the last of three
	g.expect("rate_limited", "ship", `{}`)
}

func TestRestoreBehindTheHomeIsABreak(t *testing.T) {
	t.Parallel()
	s, file := released(t), filepath.Join(t.TempDir(), "backup")
	s.says(false, []string{"backup", s.Path("key")}, "is not a backup")
	s.Home.Run("backup", file)
	s.says(false, []string{"restore", file}, "is not empty")
	s.Home.Run("resume") // an entry that the backup lacks

	elsewhere := s.Path("elsewhere.yaml")
	accesstest.Must(0, os.WriteFile(elsewhere, []byte("store: other.db"), 0o600))(t)
	accesstest.Must(0, os.Remove(s.Path("decklog.db")))(t)
	for _, config := range []string{elsewhere, s.Path("decklog.yaml")} {
		s.says(true, []string{"restore", file, "--config", config}, "is missing", "acknowledge")
		s.says(false, []string{"audit", "verify", "--config", config}, "FAILED")
		s.Home.Run("audit", "acknowledge", "--reason", "restored", "--config", config)
		s.Home.Run("audit", "verify", "--config", config)
	}

	keyless := stored{t, rig.NewHome(t, ""), s.original}
	whole := accesstest.Must(os.ReadFile(file))(t)
	accesstest.Must(0, os.WriteFile(file+".cut", whole[:len(whole)/2], 0o600))(t)
	keyless.says(false, []string{"restore", file + ".cut"}, "cut short or altered")
	keyless.says(false, []string{"logs"}, "there is no store")
	accesstest.Must(0, os.WriteFile(keyless.Path("key"), bytes.ToUpper([]byte(keyFile)), 0o600))(t)
	keyless.says(true, []string{"restore", file}, "changes will be refused", "pins")
	keyless.checkRows()
}

// Its store no longer names the archive that lies in it.
func TestEraseReachesAllOfTheReleasedHome(t *testing.T) {
	t.Parallel()
	s := released(t)
	s.says(true, []string{"erase", "--record", "order:7", "--yes"}, "5 calls in "+s.Path("decklog.db"), "calls in "+s.Path("archive"))
	s.says(false, []string{"erase", "--record", "order:7"}, " 0 calls in "+s.Path("decklog.db"), " 0 calls in "+s.Path("archive"), "--yes")
	s.says(false, []string{"erase", "--record", "7", "--yes"}, "both the kind and the id")
	s.checkArchive()
	s.checkRollups(s.Path("decklog.db"))
}
