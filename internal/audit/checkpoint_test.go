package audit

import (
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"
)

func TestCheckpointIsASignedNote(t *testing.T) {
	key := testKey(t, "k")
	for _, workspace := range []string{"default", "a b+c/é%"} {
		signed := must(Trail{Store: new(memoryStore), Workspace: workspace}.Checkpoint(t.Context(), key))
		public := must(PublicKeyOf(key, workspace))
		verifier := must(note.NewVerifier(public.String()))

		const emptyRoot = "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="
		if text := must(note.Open(signed, note.VerifierList(verifier))).Text; text != verifier.Name()+"\n0\n"+emptyRoot+"\n" {
			t.Errorf("the note says %q", text)
		}
		if c := must(public.ReadCheckpoint(strings.NewReader(string(signed)))); c.Workspace != workspace {
			t.Errorf("the workspace %q reads back as %q", workspace, c.Workspace)
		}
	}
}

func TestBadCheckpointsAreRefused(t *testing.T) {
	key := testKey(t, "k")
	m := chainOf(intents(1, 3)...)
	good := string(must(m.trail().Checkpoint(t.Context(), key)))
	public := must(PublicKeyOf(key, "default"))
	otherWorkspace := must(Trail{Store: new(memoryStore), Workspace: "other"}.Checkpoint(t.Context(), key))
	for text, want := range map[string]string{
		string(otherWorkspace): "another workspace or key",
		string(must(m.trail().Checkpoint(t.Context(), testKey(t, "o")))): "another workspace or key",
		strings.Replace(good, "\n3\n", "\n2\n", 1):                       "changed after it was signed",
		strings.Split(good, "—")[0]:                                      "not a checkpoint",
		m.export(t) + m.export(t):                                        "not a checkpoint",
		public.String():                                                  "not a checkpoint",
		"\n":                                                             "empty",
		strings.Repeat("x", maxNote+1):                                   "larger than",
	} {
		if _, err := public.ReadCheckpoint(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: %v, want %q", text, err, want)
		}
	}
	if _, err := ReadPublicKey(strings.NewReader(good)); err == nil {
		t.Error("a checkpoint was read as a key")
	}
}

func TestCheckpointOfAnotherWorkspaceFails(t *testing.T) {
	m := chainOf(intents(1, 3)...)
	for size := range int64(5) {
		other := &Checkpoint{Workspace: "other", Size: size}
		wantFault(t, verifyText(t, m.export(t), other), 0, `of workspace "other"`)
	}
}
