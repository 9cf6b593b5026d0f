package sensitive

import (
	"bytes"
	"strings"
)

// Words that say what a number near them is. To add one, put it in a list.
var (
	phoneCues = cuesOf(`phone phones telephone tel mobile mob cell cellphone fax whatsapp sms hotline landline
		voicemail pager phoned phoning caller tlf tfno puhelin gsm hubungi telepon telefon telefonnummer telefonu handy rufnummer telefono telefone cellulare celular telefoon mobil portable
		teléfono téléphone móvil телефон тел. звони τηλέφωνο 电话 電話 手机 手機 致电 联系 連絡 携帯 전화 연락 휴대폰 핸드폰
		هاتف جوال טלפון फ़ोन फोन मोबाइल โทร thoại`)

	// These count only for a number that is also written like a phone number.
	callCues = cuesOf(`call calls called calling callback dial dialed dialled dialing ring rang reach reached
		reachable contact contacted answer answers answered answering text texts texted texting message messages registered office
		desk home work ph number numbers helpline anrufen ruf rufen erreichen erreichbar nummer appelez appeler
		joindre llame llamar llama ligue chiama chiamami numero bel numéro número lláma zadzwoń 拨打 撥打`)

	// One of these right before a number ties it to a cue further back.
	links = setOf(`at on to from via me us him her them is was or and my unter au le al es em para op pod`)

	cardCues = cuesOf(`card cards cc credit debit maestro visa mastercard pan karte kreditkarte carte tarjeta carta
		cartão карт 卡 カード 카드`)

	idCues = cuesOf(`ssn ssns social ss itin tin rrn resident 주민 身份证 身份證`)

	// Right before a number, these say that it is no phone number.
	otherNumbers = setOf(`order invoice ref reference tracking ticket case sku isbn issn id version build serial
		part item po account transaction zip port pid total amount price balance usd eur gbp since epoch confirmation
		policy booking reservation receipt shipment batch flight model issue job run request tool count size length`)

	// Between such a word and its number, these do not count.
	fillers = setOf(`no nr num number is was`)

	units = setOf(`ms ns s sec seconds bytes kb mb gb rows lines entries users items records tokens times usd eur km`)
)

// cues are whole words in ASCII, and stems in other scripts.
type cues struct {
	words wordSet
	stems [][]byte
}

func cuesOf(list string) *cues {
	c := &cues{words: wordSet{}}
	for word := range strings.FieldsSeq(list) {
		if charsOf([]byte(word))&foreign == 0 {
			c.words[word] = true
		} else {
			c.stems = append(c.stems, []byte(word))
		}
	}
	return c
}

// reach is how many bytes before a number are searched for a cue.
const reach = 64

// near reports whether a cue is among so many words before the number, or
// follows its end, as in "… (home)" and "… is my mobile".
func (n *number) near(c *cues, end, words int) bool {
	before := n.text[max(0, n.start-reach):n.start]
	if charsOf(before)&foreign != 0 || is(n.text, end, foreign) || is(n.text, end+1, foreign) {
		around := bytes.ToLower(n.text[n.start-len(before) : min(len(n.text), end+reach/3)])
		for _, stem := range c.stems {
			if bytes.Contains(around, stem) {
				return true
			}
		}
	}
	for ; words > 0 && len(before) > 0; words-- {
		var word []byte
		if before, word = lastWord(before); c.words.has(word) {
			return true
		}
	}
	if hasAt(n.text, end, " is my ") {
		end += len(" is my")
	}
	return c.words.has(wordAfter(n.text, end))
}

func (n *number) isLinked() bool {
	_, word := lastWord(n.text[max(0, n.start-reach):n.start])
	return links.has(word)
}

// isLabel is true of a cue that is written onto its number, as in Tel0312345678.
func isLabel(word []byte) bool {
	return len(word) > 2 && (phoneCues.words.has(word) || cardCues.words.has(word) || idCues.words.has(word))
}

// isLabelledOtherwise is true of "order no. 415-555-0134" and "1234567 bytes".
func (n *number) isLabelledOtherwise(end int) bool {
	if c := at(n.text, n.start-1); c == '$' || c == '#' && !n.near(phoneCues, end, 1) {
		return true
	}
	before := n.text[max(0, n.start-reach):n.start]
	before, word := lastWord(before[bytes.LastIndexAny(before, "\n,;")+1:])
	for fillers.has(word) || bytes.EqualFold(word, []byte("call")) && bytes.HasSuffix(before, []byte("tool ")) {
		before, word = lastWord(before)
	}
	if _, owner := lastWord(before); bytes.EqualFold(word, []byte("id")) && phoneCues.words.has(owner) {
		return false // caller ID
	}
	return otherNumbers.has(word) || units.has(wordAfter(n.text, end))
}

func lastWord(text []byte) (rest, word []byte) {
	end := len(text)
	for end > 0 && !is(text, end-1, letter) {
		end--
	}
	start := skipBack(text, end, letter, end)
	return text[:start], text[start:end]
}

func wordAfter(text []byte, i int) []byte {
	for stop := i + 2; i < stop && strings.IndexByte(" -(", at(text, i)) >= 0; {
		i++
	}
	return text[i:skip(text, i, letter)]
}
