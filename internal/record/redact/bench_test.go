package redact

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const typicalBody = `{"order_id":48213,"status":"pending","currency":"EUR","total":129.95,` +
	`"customer":{"id":81,"first_name":"Kim","email":"kim@example.org"},` +
	`"items":[{"sku":"TEA-0042","quantity":2},{"sku":"MUG-0007","quantity":1}],` +
	`"created_at":"2026-03-14T09:26:53Z","reference":"3f0e8a52-6c1d-4b7e-9a35-0d2c7e1f4b68",` +
	`"reason":"the parcel came late, write to kim@example.org","api_key":"pear-1180","notify":true}`

func BenchmarkTypicalBody(b *testing.B) {
	call := Call{Tool: "update_order", Arguments: []byte(typicalBody)}
	b.SetBytes(int64(len(typicalBody)))
	b.ReportAllocs()
	for b.Loop() {
		Clean(call, Rules{})
	}
}

func BenchmarkTypicalCall(b *testing.B) {
	call := Call{Tool: "update_order", Change: true, Arguments: []byte(typicalBody), Result: textResult(typicalBody)}
	b.ReportAllocs()
	for b.Loop() {
		Clean(call, Rules{})
	}
}

// BenchmarkRepetitiveText shows that masking stays linear on text that starts
// a pattern again and again.
func BenchmarkRepetitiveText(b *testing.B) {
	for _, unit := range []string{
		"words ", "a@", "://a:", "1 ", "1234-", "call 1234 ", "pin is { ", "-u { ", "<pin>", "a=", "sk-", "AB12 ", "aB/", "%41", "é", "x.", "basic ", " -pa",
		"pin=", "pin={", "token: '", "-----BEGIN PRIVATE KEY", "name: ", "'a' ", "--token ", "---\n", "ghp_x",
	} {
		text := strings.Repeat(unit, 256<<10/len(unit))
		result := textResult(text)
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Text(text)
				Mask(result, All)
			}
		})
	}
}

// BenchmarkTenMegabytes reports the cost of cleaning as "reads": its time over
// that of one validating pass by jsontext over the same bytes.
func BenchmarkTenMegabytes(b *testing.B) {
	const size = 10 << 20
	const line = "The parcel left the depot at 09:26 and is due on Monday.\n"
	rows := "[" + strings.Repeat(typicalBody+",", size/len(typicalBody)) + "0]"
	prose := strings.Repeat(line, size/len(line))
	failure := textResult("the import was refused")
	for _, c := range []struct {
		name string
		call Call
	}{
		{"rows in arguments", Call{Arguments: []byte(rows), Result: failure, Failed: true}},
		{"text in arguments", Call{Arguments: []byte(`{"data":` + quoted(prose) + `}`), Result: failure, Failed: true}},
		{"rows in result", Call{Change: true, Result: []byte(`{"structuredContent":` + rows + `}`)}},
		{"JSON text in result", Call{Change: true, Result: textResult(rows)}},
		{"prose in result", Call{Result: textResult(prose)}},
	} {
		b.Run(c.name, func(b *testing.B) {
			body := c.call.Arguments
			if body == nil {
				body = c.call.Result
			}
			var cleaning, reading float64
			b.ReportAllocs()
			for b.Loop() {
				start := b.Elapsed()
				Clean(c.call, Rules{})
				middle := b.Elapsed()
				if err := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true)).SkipValue(); err != nil {
					b.Fatal(err)
				}
				cleaning += float64(middle - start)
				reading += float64(b.Elapsed() - middle)
			}
			b.ReportMetric(cleaning/float64(b.N), "ns/op")
			b.ReportMetric(cleaning/reading, "reads")
		})
	}
}
