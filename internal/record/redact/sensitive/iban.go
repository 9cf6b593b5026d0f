package sensitive

import (
	"strings"
	"sync"
)

// Each country that has IBANs, with their length.
const ibanCountries = `
	AD24 AE23 AL28 AO25 AT20 AZ28 BA20 BE16 BF28 BG22 BH22 BI27 BJ28 BR29 BY28 CF27 CG27 CH21 CI28 CM27
	CR22 CV25 CY28 CZ24 DE22 DJ27 DK18 DO28 DZ26 EE20 EG29 ES24 FI18 FK18 FO18 FR27 GA27 GB22 GE22 GI23
	GL18 GQ27 GR27 GT28 GW25 HN28 HR21 HU28 IE22 IL23 IQ23 IR26 IS26 IT27 JO30 KM27 KW30 KZ20 LB28 LC32
	LI21 LT20 LU20 LV21 LY25 MA28 MC27 MD24 ME22 MG27 MK19 ML28 MN20 MR27 MT31 MU30 MZ25 NE28 NI28 NL18
	NO15 OM23 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 SN28 SO23 ST25
	SV28 TD27 TG28 TL23 TN24 TR26 UA29 VA22 VG24 XK20 YE30
	AX18 BL27 GF27 GG22 GP27 IM22 JE22 MF27 MQ27 NC27 PF27 PM27 RE27 TF27 WF27 YT27`

var ibanLengths = sync.OnceValue(func() map[[2]byte]int {
	lengths := map[[2]byte]int{}
	for c := range strings.FieldsSeq(strings.ToLower(ibanCountries)) {
		lengths[[2]byte{c[0], c[1]}] = decimal([]byte(c[2:]))
	}
	return lengths
})

// iban finds an IBAN that begins at start, in one piece or in groups, and
// returns its end, or 0.
func (f *Finder) iban(start int) int {
	text := f.text
	length := ibanLengths()[[2]byte{toLower(text[start]), toLower(text[start+1])}]
	check := start + 2
	if at(text, check) == ' ' {
		check++
	}
	if !is(text, check, digit) || !is(text, check+1, digit) {
		return 0
	}
	if length == 0 {
		length = unlistedLength(text, start)
	}
	if length == 0 {
		return 0
	}
	remainder, end := 0, check+2
	for range length - 4 {
		if c := at(text, end); c == '-' || c == '.' {
			end++
		} else {
			end = skip(text[:min(len(text), end+2)], end, space)
		}
		if !is(text, end, alnum) {
			return 0
		}
		remainder = mod97(remainder, text[end])
		end++
	}
	for _, c := range [...]byte{text[start], text[start+1], text[check], text[check+1]} {
		remainder = mod97(remainder, c)
	}
	inUUID := at(text, start+8) == '-' && at(text, start+13) == '-' && all(text[start:start+8], hex)
	if remainder != 1 || is(text, end, alnum) || inUUID {
		return 0
	}
	f.add(start, end, IBAN)
	return end
}

// unlistedLength returns the length of what is written like an IBAN of a country
// that we do not know, or 0: in capitals, mostly digits, whole or in fours.
func unlistedLength(text []byte, start int) int {
	const shortest, longest, fewestDigits = 15, 34, 12
	end := skip(text[:min(len(text), start+longest+1)], start, upper|digit)
	length := end - start
	for group := length; group == 4 && at(text, end) == ' ' && length < longest; {
		next := skip(text, end+1, upper|digit)
		if group = next - end - 1; group == 0 || group > 4 || is(text, next, lower) {
			break
		}
		end, length = next, length+group
	}
	if length < shortest || length > longest || !is(text, start+1, upper) || countDigits(text[start:end]) < fewestDigits {
		return 0
	}
	return length
}

func mod97(remainder int, c byte) int {
	if c <= '9' {
		return (remainder*10 + int(c-'0')) % 97
	}
	return (remainder*100 + int(toLower(c)-'a') + 10) % 97
}
