package alert

import (
	"cmp"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/human"
)

const linkLabel = "Open in decklog"

// formatFlow is for Power Automate and Logic Apps, whose URLs do not tell a Teams workflow,
// which drops a message with no card, from a flow that reads our event. It gives both.
const formatFlow config.AlertFormat = "flow"

// formatOf goes by the host, and by the path where a host also takes other formats.
func formatOf(a config.Alert) config.AlertFormat {
	u, err := url.Parse(a.Webhook)
	if a.Format != "" || err != nil {
		return cmp.Or(a.Format, config.FormatWebhook)
	}
	address := strings.ToLower(u.Hostname()) + cmp.Or(u.Path, "/")
	for format, pattern := range map[config.AlertFormat]string{
		config.FormatSlack:      `^hooks\.slack(-gov)?\.com/services/`,
		config.FormatTeams:      `^[^/]+\.webhook\.office\.com/`,
		config.FormatMattermost: `^[^/]+\.cloud\.mattermost\.com/hooks/`,
		config.FormatDiscord:    `^(\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/\d+/[^/]+/?$`,
		config.FormatNtfy:       `^ntfy\.sh/[^/]+$`,
		formatFlow:              `^([^/]+\.)?(logic\.azure\.(com|us)|api\.powerplatform\.com|api\.powerautomate\.com)/`,
	} {
		if regexp.MustCompile(pattern).MatchString(address) {
			return format
		}
	}
	return config.FormatWebhook
}

// encode returns a message's body in a service's format, and adds to the request what goes with it.
func (m message) encode(format config.AlertFormat, req *http.Request) ([]byte, error) {
	req.Header.Set("Content-Type", "application/json")
	switch format {
	case config.FormatSlack:
		return json.Marshal(m.slack())
	case config.FormatTeams:
		return json.Marshal(teamsMessage{"message", m.cards()})
	case config.FormatMattermost:
		// It rewrites Slack's <…> even in code, and some of its apps look for mentions there.
		m.text = strings.NewReplacer("<", "‹", ">", "›").Replace(m.text)
		return json.Marshal(mattermostMessage{mention.ReplaceAllString(m.markdown(), "$0\u200b")})
	case config.FormatDiscord:
		query := req.URL.Query()
		query.Set("wait", "true") // or a message that is not saved gives no error
		req.URL.RawQuery = query.Encode()
		return json.Marshal(discordMessage{Content: m.markdown(), Flags: suppressEmbeds})
	case config.FormatNtfy:
		return m.ntfy(req.Header), nil
	case formatFlow:
		return json.Marshal(m.event(m.cards()))
	}
	return json.Marshal(m.event(nil))
}

// line is the message as one line of plain text, of at most so many bytes.
func (m message) line(most int) string { return human.Cut(human.Printable(m.text), most) }

// event is a Standard Webhooks event, whose text is in Slack's markup.
type event struct {
	Text        string       `json:"text"`
	UnfurlLinks bool         `json:"unfurl_links"`
	Type        string       `json:"type"`
	Timestamp   time.Time    `json:"timestamp"`
	Data        eventData    `json:"data"`
	Attachments []attachment `json:"attachments,omitempty"`
}

type eventData struct {
	Incident string           `json:"incident"`
	Alert    string           `json:"alert"`
	Kind     config.AlertKind `json:"kind"`
	Details
}

func (m message) event(cards []attachment) event {
	text := slackEscape(m.text)
	if m.Link != "" {
		text += " " + m.slackLink()
	}
	return event{Text: text, Type: "alert." + m.state, Timestamp: m.at, Data: m.eventData, Attachments: cards}
}

// slackEscape leaves a name no way to mention a channel or to disguise a link.
func slackEscape(s string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(s)
}

func (m message) slackLink() string { return "<" + slackEscape(m.Link) + "|" + linkLabel + ">" }

type slackMessage struct {
	Text        string       `json:"text"` // for notifications
	UnfurlLinks bool         `json:"unfurl_links"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji *bool  `json:"emoji,omitzero"`
}

func (m message) slack() slackMessage {
	const maxText = 3000
	blocks := []slackBlock{{"section", slackText{"plain_text", human.Cut(slackEscape(m.line(maxText)), maxText), new(false)}}}
	if m.Link != "" {
		blocks = append(blocks, slackBlock{"section", slackText{Type: "mrkdwn", Text: m.slackLink()}})
	}
	return slackMessage{Text: m.event(nil).Text, Blocks: blocks}
}

type teamsMessage struct {
	Type        string       `json:"type"`
	Attachments []attachment `json:"attachments"`
}

type attachment struct {
	ContentType string      `json:"contentType"`
	Content     cardElement `json:"content"`
}

// cardElement is an Adaptive Card, or a part of one.
type cardElement struct {
	Schema  string        `json:"$schema,omitempty"`
	Type    string        `json:"type"`
	Version string        `json:"version,omitempty"`
	Text    string        `json:"text,omitempty"`
	Title   string        `json:"title,omitempty"`
	URL     string        `json:"url,omitempty"`
	Body    []cardElement `json:"body,omitempty"`
	Inlines []cardElement `json:"inlines,omitempty"`
	Actions []cardElement `json:"actions,omitempty"`
}

func (m message) cards() []attachment {
	// A TextRun reads no Markdown, but does expand {{DATE(…)}}.
	run := cardElement{Type: "TextRun", Text: strings.ReplaceAll(m.line(4000), "{", "{\u200b")}
	card := cardElement{Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.2",
		Body: []cardElement{{Type: "RichTextBlock", Inlines: []cardElement{run}}}}
	if m.Link != "" {
		card.Actions = []cardElement{{Type: "Action.OpenUrl", Title: linkLabel, URL: m.Link}}
	}
	return []attachment{{"application/vnd.microsoft.card.adaptive", card}}
}

// mention is an @ that is not the middle of an email address.
var mention = regexp.MustCompile(`(\B|_)@`)

type mattermostMessage struct {
	Text string `json:"text"`
}

const suppressEmbeds = 1 << 2

type discordMessage struct {
	Content         string `json:"content"`
	Flags           int    `json:"flags"`
	AllowedMentions struct {
		Parse []string `json:"parse"` // none
	} `json:"allowed_mentions"`
}

// markdown sets the text as code, in which nothing is a mention, a link or markup.
func (m message) markdown() string {
	const maxContent = 2000 // Discord's
	link := "\n[" + linkLabel + "](" + m.Link + ")"
	if m.Link == "" || len(link) > maxContent*3/4 {
		link = ""
	}
	return "`" + strings.ReplaceAll(m.line(maxContent-len(link)-len("``")), "`", "'") + "`" + link
}

// ntfy posts to a topic, which takes plain text. Past 4,096 bytes that would become a file.
func (m message) ntfy(h http.Header) []byte {
	h.Set("Content-Type", "text/plain; charset=utf-8")
	h.Set("X-Title", mime.BEncoding.Encode("utf-8", human.Cut("decklog: "+human.Printable(m.Alert), 200)))
	h.Set("X-Sequence-Id", m.Incident) // so that a resolution replaces its firing on the phone
	if m.Link != "" {
		h.Set("X-Click", m.Link)
	}
	switch m.state {
	case firing:
		h.Set("X-Priority", "high")
	case resolved:
		h.Set("X-Priority", "low")
	}
	return []byte(m.line(4000))
}
