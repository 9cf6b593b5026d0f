package sensitive

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Chinese, Japanese and Korean have no capitals and few spaces, but few family
// names too, and honorifics after a name.
const (
	// The first kind of each seldom starts another word.
	sureChinese  = "王李张張刘劉陈陳杨楊赵趙吴吳徐孙孫朱郭郑鄭冯馮邓鄧曹彭袁潘蒋蔣蔡魏吕呂沈姚卢盧崔谭廖贾邹邱尹薛闫郝龚邵"
	otherChinese = "黄黃周胡何林罗羅梁谢謝宋唐许許韩韓曾肖萧田董杜叶葉苏蘇丁姜钟陆汪范夏韦孟熊秦雷侯陶贺钱戴莫孔汤马馬高欧歐"
	sureKorean   = "김박"
	otherKorean  = "이최정강조윤장임한오서신권황안송류홍전고문손양배백허유남노하곽성차주우구민나진"

	japaneseNames = `佐藤 鈴木 高橋 田中 伊藤 渡辺 渡邊 山本 中村 小林 加藤 吉田 山田 佐々木 山口 松本 井上 木村 斎藤 斉藤 清水 山崎 池田 橋本
		阿部 石川 山下 中島 石井 小川 前田 岡田 長谷川 藤田 後藤 近藤 村上 遠藤 青木 坂本 福田 太田 西村 藤井 金子 岡本 藤原 中野 三浦 原田
		中川 松田 竹内 小野 田村 中山 和田 石田 森田 上田 内田 柴田 酒井 横山 高木 安藤 宮本 大野 小島 工藤 谷口 今井 高田 丸山 増田 杉山
		欧阳 歐陽 司马 司馬 诸葛 諸葛 上官`

	honorifics = `さん 様 さま 氏 くん ちゃん 殿 先生 女士 小姐 医生 醫生 经理 經理 老师 部長 課長 社長 님 씨 고객 환자 과장 대리 팀장 부장 선생 대표 사원`
	noNames    = `客様 皆様 皆さん 仕様 同様 多様 模様 者様 者さん 高客 고객님 회원님 선생님 사장님`

	chineseCues = "与與和给給跟由请請向为為对對是户戶者人工生系繫"
	notInNames  = "不没的在于於发發说說已将將和与與及请請是到去了把被从從来來要会會订訂账帳电電面进進预預申退提确確先女小医经老様氏殿部課社宛"

	districts = "都道府県省市区區町村县縣郡"
	roads     = "路街巷弄号號目番室楼樓栋"
)

// easternText finds names and addresses in Chinese, Japanese, Korean and Thai.
func (f *Finder) easternText() {
	s := &f.sentence
	for i, w := range s.words {
		if w.form != eastern {
			continue
		}
		first, _ := utf8.DecodeRune(f.text[w.start:])
		switch {
		case unicode.Is(unicode.Hangul, first):
			f.korean(i)
		case unicode.Is(unicode.Thai, first):
			f.thai(i)
		default:
			f.hanNames(w)
			f.hanAddress(w)
		}
		// A few characters after "with" or before an address are a name.
		last := i
		if s.at(i+1).form == eastern && s.gapIs(i+1, " ", "・", "·", "\u3000") {
			last++
		}
		short := utf8.RuneCount(f.text[w.start:s.words[last].end]) <= 6 || last > i && s.at(last+1).form != eastern
		// Japanese puts a space within a name, and hardly anywhere else.
		spaced := last > i && unicode.Is(unicode.Han, first) && w.end-w.start <= 3*3 && hanEnd(f.text, s.words[last].start, 3) > s.words[last].start &&
			(len(s.words) > 2 || w.end-w.start > 3) && (s.gapIs(i, "「", "：", ": ", "、") || i == 0 && hanEnd(f.text, s.words[last].start, 2) == len(f.text))
		if spaced {
			f.add(w.start, hanEnd(f.text, s.words[last].start, 3), Private)
		}
		if short && s.at(i-1).form != eastern && s.isCued(i, last) || s.gapIs(last, "・", "·") && unicode.Is(unicode.Katakana, first) && len(s.words) == 2 {
			f.add(w.start, s.words[last].end, Private)
		}
	}
}

// prefixIn returns the size of the word of list that text starts with, or 0.
func prefixIn(list string, text []byte) int {
	if len(text) < 3 || !strings.Contains(list, string(text[:3])) {
		return 0
	}
	for word := range strings.FieldsSeq(list) {
		if hasAt(text, 0, word) {
			return len(word)
		}
	}
	return 0
}

// hanEnd returns the end of up to n characters of a given name at i.
func hanEnd(text []byte, i, n int) int {
	for ; n > 0; n-- {
		r, size := utf8.DecodeRune(text[i:])
		if !unicode.Is(unicode.Han, r) || strings.ContainsRune(notInNames, r) {
			break
		}
		i += size
	}
	return i
}

func (f *Finder) hanNames(w word) {
	text := f.text
	japanese := bytes.ContainsFunc(text[w.start:w.end], func(r rune) bool { return unicode.In(r, unicode.Hiragana, unicode.Katakana) })
	for i := w.start; i < w.end; {
		r, size := utf8.DecodeRune(text[i:])
		before, beforeSize := utf8.DecodeLastRune(text[w.start:i])
		end := 0
		switch family := prefixIn(japaneseNames, text[i:]); {
		case family > 0:
			end = hanEnd(text, i+family, 3)
			if gap, size := utf8.DecodeRune(text[end:]); end == i+family && unicode.IsSpace(gap) && hanEnd(text, end+size, 3) > end+size {
				end = hanEnd(text, end+size, 3)
			}
		case japanese:
			if i > w.start && prefixIn(honorifics, text[i:]) > 0 && prefixIn(noNames, text[i-beforeSize:]) == 0 {
				f.add(nameBefore(text, w.start, i), i, Private)
			}
		case strings.ContainsRune(sureChinese, r) && !strings.ContainsRune("一二两三几这那每行主纸", before):
			end = hanEnd(text, i+size, 2)
		case strings.ContainsRune(otherChinese, r):
			end = hanEnd(text, i+size, 2)
			whole := i == w.start && end == w.end && (end-i == 3*size || r != '周' && r != '高')
			if !whole && !strings.ContainsRune(chineseCues, before) && prefixIn(honorifics, text[end:]) == 0 {
				end = 0
			}
		}
		if end > i+size || end > 0 && prefixIn(honorifics, text[end:]) > 0 {
			f.add(i, end, Private)
			i = end
		} else {
			i += size
		}
	}
}

// nameBefore returns where the kanji or katakana that end at i begin.
func nameBefore(text []byte, start, i int) int {
	for n := 0; i > start && n < 8; n++ {
		r, size := utf8.DecodeLastRune(text[:i])
		if !unicode.In(r, unicode.Han, unicode.Katakana) && r != 'ー' {
			break
		}
		i -= size
	}
	return i
}

// hanAddress finds districts and roads that lead up to a number.
func (f *Finder) hanAddress(w word) {
	const longestName = 3 * 3
	text := f.text
	first := bytes.IndexAny(text[w.start:w.end], districts+"路街")
	numbered := bytes.Contains(text[w.start:w.end], []byte("丁目"))
	if first <= 0 || !numbered && !is(text, w.end, digit) && (at(text, w.end) != ' ' || !is(text, w.end+1, digit)) {
		return
	}
	end, marks := w.end, 0
	for end < len(text) {
		r, size := utf8.DecodeRune(text[end:])
		if !unicode.IsDigit(r) && !strings.ContainsRune(roads+"-丁地单元", r) && (r != ' ' || end != w.end) {
			break
		}
		end += size
	}
	for _, r := range string(text[w.start+first : end]) {
		if strings.ContainsRune(districts+roads+"-", r) {
			marks++
		}
	}
	if marks > 1 {
		f.add(nameBefore(text, max(w.start, w.start+first-longestName), w.start+first), end, Private)
	}
}

func (f *Finder) korean(i int) {
	const nameSize = 3 * 3
	s := &f.sentence
	w, text := s.words[i], s.spelling(i)
	endsIn := func(j int, syllables string) bool {
		r, _ := utf8.DecodeLastRune(s.spelling(j))
		return s.at(j).form == eastern && strings.ContainsRune(syllables, r)
	}
	if endsIn(i, "로길") && s.at(i+1).form == numeral && (endsIn(i-1, "시구군동") || len(text) > nameSize && !endsIn(i+2, "원개건명일월")) {
		first := i
		for endsIn(first-1, "시구군동도") {
			first--
		}
		f.add(s.words[first].start, s.words[i+1].end, Private)
	}
	if len(text) < nameSize || prefixIn(noNames, text) > 0 {
		return
	}
	family, _ := utf8.DecodeRune(text)
	rest := bytes.TrimLeft(f.text[w.start+nameSize:], " ")
	amidLatin := len(text) == nameSize && is(f.text, w.start-2, letter) && s.at(i+1).form != eastern
	if strings.ContainsRune(sureKorean, family) && len(text) <= nameSize+6 || strings.ContainsRune(otherKorean, family) &&
		(prefixIn(honorifics+" 에게", rest) > 0 || amidLatin || prefixIn(honorifics+" 담당", s.spelling(i-1)) > 0 && len(text) <= nameSize+3) {
		f.add(w.start, w.start+nameSize, Private)
	}
}

// thai takes the rest of a word after a title or a road, and the next word.
func (f *Finder) thai(i int) {
	s := &f.sentence
	for _, cue := range [...]string{"คุณ", "นางสาว", "นาย", "นาง", "ถนน", "ซอย"} {
		found := bytes.Index(s.spelling(i), []byte(cue))
		start := s.words[i].start + found + len(cue)
		if found < 0 || hasAt(f.text, start, "ภาพ") || bytes.HasSuffix(f.text[:start], []byte("ขอบคุณ")) { // quality, thanks
			continue
		}
		if s.at(i+1).form == eastern && s.gapIs(i+1, " ") {
			i++
		}
		f.add(start, s.words[i].end, Private)
		return
	}
}
