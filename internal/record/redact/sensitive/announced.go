package sensitive

import (
	"bytes"
	"strings"
	"sync"
	"unicode/utf8"
)

// announcement is what a word of a sentence says of a value after it.
type announcement uint8

const (
	nothing announcement = iota
	filler               // leaves the announcement before it standing
	aKey                 // makes a secret of any likely word
	aPassword
	aPhrase // a password of several words
	aCode
	codeOwner // makes a secret of "code"
	aNumber   // a personal one
	aBirth
)

var announcements = sync.OnceValue(func() map[string]announcement {
	all := map[string]announcement{}
	for a, list := range [...]string{
		filler: `is was to now be as of no nr num number id the new a an set reset changed been has on ist lautet es est e le am el
			это - # = -> →`,
		aKey: `key keys token secret credential credentials creds apikey bearer psk wifi wi-fi vpn unlock decrypt identified setuser snmpwalk snmpget snmpset`,
		aPassword: `password passwd passphrase passcode pwd pw pass pin otp totp cvv cvc passwort kennwort contrasena clave senha passe
			wachtwoord haslo losenord passord salasana sifre heslo jelszo пароль requirepass masterauth community`,
		aPhrase: `seed mnemonic phrase`,
		aCode:   `code codes codigo codice kod код`,
		codeOwner: `verification security access auth login sign-in signin one-time 2fa mfa sms recovery backup reset door gate alarm
			lockbox entry your`,
		aNumber: `passport ssn mrn nino nhs aadhaar pan cpf dni nie nif curp pesel bsn personnummer tfn sin licence license acct routing
			iban salary postcode zip plate insurance medicare reisepass pasaporte passeport паспорт инн снилс`,
		aBirth: `dob d.o.b born birth birthdate birthday geb geboren geburtsdatum nacimiento nacido nacida naissance nee nascimento рождения`,
	} {
		for word := range strings.FieldsSeq(list) {
			all[word] = announcement(a)
		}
	}
	return all
})

// These announce a value in scripts without spaces.
var easternAnnouncements = [...]struct {
	words string
	kind  Kind
}{
	{"密码 密碼 验证码 驗證碼 パスワード 暗証番号 認証コード 비밀번호 인증번호 รหัสผ่าน المرور סיסמה पासवर्ड", Secret},
	{"生年月日 出生日期 생년월일 护照 マイナンバー 계좌", Private},
}

// announced finds a value by the words before it, as in "reset the password to
// …" and "born on …", and a password by its look alone.
func (f *Finder) announced() {
	text, known := f.text, announcements()
	last, linked, aboutKeys := nothing, false, false
	spoken := false       // of a password, in this sentence
	var likelyOnes []Span // secrets, if any word of the text speaks of one
	var previous []byte
	var earlier Span // a secret, if the next words call it one
	for i := skip(text, 0, space); i < len(text); i = skip(text, i, space) {
		from, to := bare(text, i, until(text, i, space))
		field, quoted := text[from:to], is(text, from-1, quote) && is(text, to, quote)
		i = until(text, i, space)
		has := charsOf(field)

		a := nothing
		if len(field) <= 20 && (has&digit == 0 || len(field) == 3) {
			var buf [40]byte
			a = known[string(fold(buf[:0], field))]
		}
		digits := len(field) >= 3 && len(field) <= 12 && all(field, digit|joiner) && !isCount(text, to)
		if a == aPassword && earlier.End > 0 && callsItSo(text[earlier.End:from]) {
			f.spans = append(f.spans, earlier)
		}
		if a == nothing && (quoted && !isReference(field) || !all(field, letter) && mayBePassword(field)) {
			earlier = Span{from, to, Secret}
		}
		switch like := likenessIn(field, has); {
		case a == filler, len(field) == 0:
			if idWords.has(field) {
				previous = field
			}
			linked = linked || string(field) == "is" || string(field) == "to" && last == aPassword && f.setsSomething(from)
			if hasAt(text, from-len("reset it "), "reset it to") {
				spoken, linked = true, true
			}
			continue
		case like == certain, like != unlike && !idWords.has(previous) && (like == likely && isPassword(field) || isWordAndNumber(field)):
			f.add(from, to, Secret)
		case (last == aPassword || last == aPhrase) && (linked || last == aPhrase) && phraseEnd(text, from) > 0:
			i = phraseEnd(text, from)
			f.add(from, i, Secret)
		case is(field, 0, joiner): // a flag
		case last == aPassword && string(previous) != "pass" && string(previous) != "pin" && (like >= possible && (linked || has&digit != 0 || all(field, lower|joiner)) ||
			(linked || len(previous) > len("passe") && string(previous) != "community") && IsRareWord(field)):
			f.add(from, to, Secret)
		case spoken && linked && (digits && all(field, digit) && !isDay(field) || mayBePassword(field) || IsRareWord(field) && len(field) > 12): // the PIN for the card is …
			f.add(from, to, Secret)
		case last == aPassword && (digits || quoted && linked), digits && len(field) > 3 && (last == aCode || hasAt(text, to, " is your ")):
			f.add(from, to, Secret)
		case has&assigns != 0 && pgpassStart(field) > 0:
			f.add(from+pgpassStart(field), to, Secret)
		case string(previous) == "account" && len(field) >= 8 && len(field) != len("123456789012") && all(field, digit): // not AWS's
			f.add(from, to, Private)
		case last == aNumber && countDigits(field) >= 4 && !isDay(field) && !isLocation(field):
			i = groupsEnd(text, to)
			f.add(from, i, Private)
		case last == aBirth && yearEnd(text, from) > 0:
			i = yearEnd(text, from)
			f.add(from, i, Private)
		case (like == likely && LooksSecret(field) || like == possible && isPassphrase(field, '-')) && !idWords.has(previous):
			likelyOnes = append(likelyOnes, Span{from, to, Secret})
		case like != unlike && isWordAndNumber(field[bytes.LastIndexByte(field, '/')+1:]) && bytes.Count(field, []byte("/")) == 1: // admin/harbor330
			likelyOnes = append(likelyOnes, Span{from + bytes.IndexByte(field, '/') + 1, to, Secret})
		case has&foreign != 0:
			f.announcedInField(from, to)
		}
		switch {
		case a == aCode && last != codeOwner && (string(field) == "code" || string(field) == "Code") && !hasAt(text, to, " is "):
			a = nothing // exit code 137
		case has&joiner != 0 && has&digit == 0 && all(field, identifier) && !is(field, 0, joiner) && Classify(field) == Credential: // ENV DB_PASSWORD …
			a, aboutKeys = aPassword, true
		case a == aKey, a == aPassword, string(field) == "login", is(field, 0, joiner) && Classify(field) == Credential,
			hasAt(text, to, " in") && (hasAt(text, to-2, "og") || hasAt(text, to-3, "ign")):
			aboutKeys = true
		case hasAt(text, to, " number") || hasAt(text, to, " no.") || hasAt(text, to, " ID"):
			if a == nothing && (string(field) == "account" || !otherNumbers.has(field)) && Classify(text[from:skip(text, to+1, letter)]) == Personal {
				a = aNumber
			}
		}
		spoken = (spoken || a == aPassword && string(field) != "pass" && has&joiner == 0) && !bytes.ContainsAny(text[to:i], ".,;")
		last, linked, previous = a, at(text, to) == ':', field
	}
	if aboutKeys {
		f.spans = append(f.spans, likelyOnes...)
	}
}

// pgpassStart returns where the password is in host:port:database:user:password, or 0.
func pgpassStart(line []byte) int {
	parts := bytes.SplitN(line, []byte(":"), 5)
	if len(parts) < 5 || string(parts[1]) != "*" && (len(parts[1]) < 4 || !all(parts[1], digit)) || all(parts[3], hex) {
		return 0
	}
	return len(line) - len(parts[4])
}

var callingWords = setOf(`as in into is for`)

// callsItSo reports whether the words between a value and "password" make it
// one: "… into the password field", "… is my new password".
func callsItSo(between []byte) bool {
	const longest = len(`' as the temporary admin `)
	words := bytes.Fields(bytes.TrimLeft(between[:min(len(between), longest)], "\"'`"))
	return len(between) <= longest && len(words) > 0 && callingWords.has(words[0]) && !bytes.ContainsAny(between, ",.;:")
}

// After one of these comes an id, and no secret.
var idWords = setOf(`id trace request commit run job build sha hash ref version user account order ticket file document folder message event record`)

// likenessIn spares most words of a sentence the whole test.
func likenessIn(field []byte, has charSet) likeness {
	if has&digit == 0 && all(field[min(1, len(field)):], lower) {
		return unlike
	}
	return likenessOf(field)
}

// setsSomething tells "set the password to x" from "a password to log in".
func (f *Finder) setsSomething(i int) bool {
	before := bytes.ToLower(f.text[max(0, i-reach):i])
	return bytes.Contains(before, []byte("set")) || bytes.Contains(before, []byte("chang")) || bytes.Contains(before, []byte("updat"))
}

// bare leaves out the punctuation around a word, and the call around a string.
func bare(text []byte, from, to int) (int, int) {
	if all(text[from:to], alnum) {
		return from, to
	}
	if open := until(text[:to], from, quote); open > from && open < to && text[open-1] == '(' {
		if start, end := valueAt(text[:to], open); end < to {
			return start, end
		}
	}
	if colon := bytes.IndexByte(text[from:to], ':'); colon > 0 && all(text[from:from+colon], lower) && is(text, from+colon+1, upper) {
		from += colon + 1 // user:Password
	}
	for from < to && strings.IndexByte("\"'`([{*>", text[from]) >= 0 {
		from++
	}
	for to > from && (strings.IndexByte("\"'`)]}.,;:?*/", text[to-1]) >= 0 || text[to-1] == '#' && all(text[from:to-1], digit)) {
		to--
	}
	return from, to
}

func (f *Finder) announcedInField(from, to int) {
	const longestLink = 12 // bytes, as in 密码是 and パスワードは
	text := f.text
	for _, a := range easternAnnouncements {
		for word := range strings.FieldsSeq(a.words) {
			i := bytes.Index(text[from:to], []byte(word))
			if i < 0 {
				continue
			}
			after := from + i + len(word)
			start := until(text, after, alnum)
			end := start
			for end < len(text) && text[end] > ' ' && text[end] < utf8.RuneSelf || a.kind == Private && prefixIn("年 月 日 년 월 일", text[end:]) > 0 {
				_, size := utf8.DecodeRune(text[end:])
				end += size
			}
			if start-after <= longestLink && end-start >= 4 && charsOf(text[start:end])&digit != 0 {
				f.add(start, end, a.kind)
			}
		}
	}
}

func countDigits(text []byte) (n int) {
	for i := range text {
		if is(text, i, digit) {
			n++
		}
	}
	return n
}

func isCount(text []byte, end int) bool { return units.has(wordAfter(text, end)) }

// isDay is true of a year and of 2026-03-14.
func isDay(field []byte) bool {
	return skip(field, 0, digit) == 4 && isYear(decimal(field[:4])) && (len(field) == 4 || len(field) == 10 && field[7] == '-')
}

// groupsEnd takes in the further groups of a number, as in 943 476 5919.
func groupsEnd(text []byte, end int) int {
	for at(text, end) == ' ' && is(text, end+1, digit) {
		end = skip(text, end+1, alnum)
	}
	return end
}

// yearEnd returns the end of the date at i, which has its year among its first
// few words, or 0.
func yearEnd(text []byte, i int) int {
	const longestDate = 24
	for j := until(text, i, digit); j < min(len(text), i+longestDate); j = until(text, j, digit) {
		end := skip(text, j, digit)
		if end-j == 4 && isYear(decimal(text[j:end])) || j == i && is(text, end+1, digit) && at(text, end) != ' ' {
			for is(text, end+1, digit) && strings.IndexByte("-/.", at(text, end)) >= 0 {
				end = skip(text, end+1, digit)
			}
			return end
		}
		j = end
	}
	return 0
}
