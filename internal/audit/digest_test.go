package audit

import (
	"strings"
	"testing"
)

func TestInputDigest(t *testing.T) {
	// The inputs of a row share a digest, and no two rows do.
	rows := [][]string{
		{``, `null`, ` {}`, "null\r\n"},
		{`[]`},
		{`{"a":9007199254740992,"b":"é"}`, `{ "b":"\u00e9", "a":9007199254740992 }`},
		{`{"a":9007199254740993,"b":"é"}`},
		{`{"a":"\ud800","b":1}`, `{"b":1,"a":"\uD800"}`},
		{`{"a":"\ufffd","b":1}`},
		{`{"a":1,"a":2}`},
		{`{"a":2,"a":1}`},
		{`{"a":`},
	}
	keys, otherKeys := NewKeys(testKey(t, "k")), NewKeys(testKey(t, "o"))
	seen := map[Digest]string{}
	for _, row := range rows {
		digest := keys.Input([]byte(row[0]))
		if other, shared := seen[digest]; shared {
			t.Errorf("%q and %q share a digest", row[0], other)
		}
		seen[digest] = row[0]
		for _, in := range row {
			if keys.Input([]byte(in)) != digest {
				t.Errorf("%q and %q differ", in, row[0])
			}
			if otherKeys.Input([]byte(in)) == digest {
				t.Errorf("the digest of %q does not depend on the key", in)
			}
		}
	}
}

func TestDigestSeparatesItsParts(t *testing.T) {
	keys := NewKeys(testKey(t, "k"))
	seen := map[Digest]string{}
	for _, split := range []string{"abc", "a|bc", "ab|c", "a|b|c", "a|bc|", "a||bc"} {
		purpose, rest, _ := strings.Cut(split, "|")
		var parts [][]byte
		for part := range strings.SplitSeq(rest, "|") {
			parts = append(parts, []byte(part))
		}
		digest := keys.Bytes(purpose, parts...)
		if other, shared := seen[digest]; shared {
			t.Errorf("%s and %s share a digest", split, other)
		}
		seen[digest] = split
	}
}
