package redact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/internal/testenv"
)

// A plant is a text with a secret in it, no part of which may be stored.
type plant struct{ text, secret string }

var plants = []plant{
	{"ghp" + "_Zq7Xw9Kp2Vb5Nm8Rt4Yc", "Zq7Xw9Kp2Vb5Nm8Rt4Yc"},
	{"zqxwv@kpvb.example", "zqxwv@kpvb"},
	{"password=Zq7Xw9Kp", "Zq7Xw9Kp"},
	{"Bearer Zq7Xw9Kp", "Zq7Xw9Kp"},
	{"db://app:Zq7Xw9Kp@db/x", "Zq7Xw9Kp"},
	{"5555 5555 5555 4444", "5555 5555 5555 4444"},
	{strings.Repeat("Zq7Xw9Kp", 700), "Zq7Xw9KpZq7"},
}

var (
	someKey    = rapid.SampledFrom([]string{"a", "id", "text", "content", "name", "value", "code", "order_id", "é\"", "[cut]", "k@example.org"})
	someString = rapid.Custom(func(t *rapid.T) string {
		unit := rapid.SampledFrom([]string{"ab ", "é ", "😀", "\"", "\\ ", "\x01", "a@example.org ", "{"}).Draw(t, "unit")
		return strings.Repeat(unit, rapid.SampledFrom([]int{0, 1, 9, 165, 170, 250, 505, 1020, 1360, 3000}).Draw(t, "times"))
	})
)

// surround puts a value among others, in lists, objects and strings.
func surround(t *rapid.T, value string) string {
	for range rapid.IntRange(0, 8).Draw(t, "levels") {
		filler := quoted(someString.Draw(t, "filler"))
		n := min(rapid.SampledFrom([]int{0, 1, 3, 19, 20, 55}).Draw(t, "siblings"), 20_000/len(filler))
		switch rapid.IntRange(0, 4).Draw(t, "shape") {
		case 0, 1:
			value = "[" + strings.Repeat(filler+",", n) + value + "," + filler + "]"
		case 2, 3:
			value = "{" + strings.Repeat(quoted(someKey.Draw(t, "sibling"))+":"+filler+",", n) + quoted(someKey.Draw(t, "key")) + ":" + value + "}"
		default:
			if len(value) < 20_000 && strings.Count(value, `\\\"`) == 0 {
				value = quoted("[" + value + "]")
			}
		}
	}
	return value
}

// eachSeed checks a property on the same cases in every run.
func eachSeed(t *testing.T, property func(*rapid.T) Call, check func(Cleaned) error) {
	t.Helper()
	calls := rapid.Custom(property)
	for seed := range testenv.Size(30, 150) {
		call := calls.Example(seed)
		cleaned := Clean(call, Rules{})
		if err := wellFormed(call, Rules{}, cleaned); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if err := check(cleaned); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

// wellFormed holds for any input: strictly valid JSON, small, and repeatable.
func wellFormed(call Call, rules Rules, cleaned Cleaned) error {
	for _, body := range [][]byte{cleaned.Arguments.JSON(), cleaned.Result.JSON()} {
		if len(body) > maxBody || !jsontext.Value(body).IsValid() {
			return fmt.Errorf("%d bytes, valid %v: %s", len(body), jsontext.Value(body).IsValid(), body)
		}
	}
	if cleaned.Truncated && !Altered(cleaned.Arguments.JSON()) && !Altered(cleaned.Result.JSON()) {
		return fmt.Errorf("a cut left no mark")
	}
	if json.Valid(call.Arguments) && bytes.HasPrefix(cleaned.Arguments.JSON(), []byte(`"`+markMalformed)) && !Altered(call.Arguments) {
		return fmt.Errorf("valid JSON was taken for malformed")
	}
	if again := Clean(call, rules); !reflect.DeepEqual(cleaned, again) {
		return fmt.Errorf("the same input gave %v and %v", cleaned, again)
	}
	return nil
}

// absent fails if any five characters of the secret in a row were stored.
func absent(secret string, cleaned Cleaned) error {
	all := fmt.Sprintf("%s %s %s %s %s", cleaned.Target, cleaned.Arguments.JSON(), cleaned.Result.JSON(), cleaned.Records, cleaned.ToolCode)
	for i := 0; i+5 <= len(secret); i++ {
		if strings.Contains(all, secret[i:i+5]) {
			return fmt.Errorf("%q is in %s", secret[i:i+5], all)
		}
	}
	return nil
}

func TestPlantedSecretIsAbsentWhereverItWasPlanted(t *testing.T) {
	for _, p := range plants {
		eachSeed(t, func(t *rapid.T) Call {
			value := quoted(someString.Draw(t, "before") + " " + p.text + " " + someString.Draw(t, "after"))
			if rapid.IntRange(0, 3).Draw(t, "in a key") == 0 {
				value = "{" + value + ":1}"
			}
			body := surround(t, value)
			return Call{Arguments: []byte(body), Result: textResult(body), Failed: true, Change: true}
		}, func(cleaned Cleaned) error { return absent(p.secret, cleaned) })
	}
}

func TestRemovedValueIsAbsentFromTheResult(t *testing.T) {
	const secret = "zqxw kpvb"
	eachSeed(t, func(t *rapid.T) Call {
		repeat := quoted(someString.Draw(t, "before") + secret)
		return Call{Arguments: []byte(surround(t, `{"pin":"`+secret+`"}`)), Result: textResult(surround(t, repeat)), Failed: true}
	}, func(cleaned Cleaned) error { return absent(secret, cleaned) })
}

// A secret is slid across the cut, and across the end of the window that is
// read when the text before it shrinks to one mark.
func TestCutLeavesNoPartOfASecret(t *testing.T) {
	for _, p := range plants {
		for shift := range 60 {
			for _, before := range []string{
				strings.Repeat("é", maxString-shift),
				"pin=" + strings.Repeat("x", textWindow-shift),
				"pin=" + strings.Repeat("x", textWindow-textMargin-shift),
			} {
				text := quoted(before + " " + p.text + strings.Repeat(" z", textWindow))
				if err := absent(p.secret, Clean(Call{Arguments: []byte(text)}, Rules{})); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}

func FuzzClean(f *testing.F) {
	f.Add([]byte(typicalBody), textResult(typicalBody), byte(0))
	f.Add([]byte(`[{"name":"Cookie","value":"a=1"},"--pin","{\"id\":\"\\ud83d\"}"]`), []byte(`{"code":1,"message":"+1 (202) 555-0188","data":{"id":1}}`), byte(1))
	f.Add([]byte(`"db://a:b@c <pin>1</pin> %40 ４ DE89 3704 Basic YTpi -u a:b Cookie: a; b"`), []byte(`{"structuredContent":[[[[[[[1]]]]]]]}`), byte(4))
	f.Fuzz(func(t *testing.T, arguments, result []byte, mode byte) {
		rules := Rules{Prose: Prose(mode % 3), Bodies: Bodies(mode / 3 % 3)}
		text := string(arguments)
		planted := quoted(plants[0].text + " " + text + " " + plants[0].text)
		for _, call := range []Call{
			{Tool: text, Arguments: arguments, Result: result, Change: true, Failed: mode > 127},
			{Arguments: []byte(quoted(text)), Error: result},
			{Arguments: []byte(planted), Result: textResult(string(result))},
		} {
			cleaned := Clean(call, rules)
			if err := wellFormed(call, rules, cleaned); err != nil {
				t.Fatal(err)
			}
			if secret := plants[0].secret; strings.Contains(string(cleaned.Arguments.JSON()), secret) && !strings.Contains(text, secret) {
				t.Fatalf("the planted key is in %s", cleaned.Arguments.JSON())
			}
		}
		if masked := Mask(result, All); json.Valid(result) && (!json.Valid(masked) || string(masked) == unreadable && string(result) != unreadable) {
			t.Fatalf("Mask gave %s", masked)
		}
		if label := Label(text); len(label) > maxLabel {
			t.Fatalf("Label gave %q", label)
		}
	})
}
