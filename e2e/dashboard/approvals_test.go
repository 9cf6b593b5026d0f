package dashboard

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/decklog/decklog/internal/guard/approval"
)

func TestDecidersAreToldTheTruth(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	o.run("a list of requests", aListOfRequests)
	o.run("a double tap, then a duplicate", aDoubleTap)
	o.run("a stale page", aStalePage)
	o.run("another tab signs in", anotherTabSignsIn)
	o.run("a call that does not succeed", aCallThatDoesNotSucceed)
	o.run("an approved call that is refused", anApprovedCallThatIsRefused)
	o.run("descriptions, and whether the agent waits", descriptionsAndWaiting)
	o.run("two of a role", twoOfARole)
	o.run("an override", anOverride)
	o.run("races", races)
	o.run("a renamed key", aRenamedKey)
	o.home.Run("audit", "verify")
}

func aListOfRequests(o office) {
	var held []approval.Approval
	for i := range 10 { // they differ only in the last of many arguments
		held = append(held, o.hold("refund", fmt.Sprintf(`{"a":1,"b":2,"c":3,"d":4,"e":5,"f":%q,"later":true,"order":{"id":%d}}`, strings.Repeat("x", 300), 7000+i)))
	}
	o.visit("/approvals")
	for i, row := range o.texts(".waiting li") {
		if !strings.Contains(row, fmt.Sprint("order.id ", 7000+i)) {
			o.Errorf("row %d is %q", i, row)
		}
	}
	o.review(held[0])
	o.shows("Next (9 waiting)", "personal data in it are masked")
	evaluate[string](o.browser, `document.querySelector("[name=reason]").value = "ask bo@example.org " + "no".repeat(230)`)
	o.press("deny")
	o.comesToShow(`"id": 7000`)
	o.fits("denied", "Asked by night-shift", "Denied by ana", "ask [email]")
	if width := evaluate[int](o.browser, `document.querySelector(".entries .who").offsetWidth`); width < 100 {
		o.Errorf("a long reason leaves %d pixels for who decided", width)
	}
	o.open(evaluate[string](o.browser, `document.querySelector("[rel=next]").href`))
	o.shows(`"id": 7001`, "Next (8 waiting)")
	o.visit("/approvals")
	o.fits("list", "order.id 7000", "order.id 7009", "Asked by night-shift", "Denied by ana")
	if height := evaluate[int](o.browser, `document.querySelector(".decided tbody tr").offsetHeight`); height > 120 {
		o.Errorf("a long reason makes its row %d pixels high", height)
	}
}

func aDoubleTap(o office) {
	a := o.hold("change", `{"mark":"tap"}`)
	o.review(a)
	// The first tap counts, and the browser drops its answer for that of the second.
	_, err := chromedp.RunResponse(o.ctx, chromedp.Evaluate[chromedp.Void](`var button = document.querySelector("[value=approve]"), first = new XMLHttpRequest();
		first.open("POST", button.form.action, false); first.send(new URLSearchParams(new FormData(button.form, button))); button.click()`))
	must(o.T, err)
	o.comesToShow("Approved by ana. The call ran and succeeded")
	o.has(".notice.bad")
	o.has("h1", "change approved succeeded")
	o.stopsPolling()
	if n := o.runsOf("tap"); n != 1 {
		o.Errorf("it ran %d times", n)
	}

	o.review(o.hold("change", `{ "mark": "tap" }`))
	o.fits("duplicate", "This repeats an identical call", "The call ran and succeeded. This one would run it again")
	o.visit("/approvals")
	o.has(".waiting .tag.warn", "repeats a call that ran")
	o.lacks("spent")
}

func aStalePage(o office) {
	a := o.hold("refund", `{"later":"stale"}`)
	o.review(a)
	o.do(chromedp.SendKeys(chromedp.CSS(`[name=reason]`), "too much"))
	o.decide(o.byAPI("bo"), a, "approve", true, `"state":"approved"`)
	o.comesToShow("Approved by bo") // while the form that is being typed in stays
	o.press("deny")
	o.has("#refusal", "Your decision was not recorded: bo approved it first.")
	o.fits("late", "Take back")
	if state := o.now(a).State; state != approval.Approved {
		o.Fatalf("it is %s", state)
	}
	o.press("deny")
	o.shows("Approved by bo. Denied by ana.", "too much")
}

func anotherTabSignsIn(o office) {
	a := o.hold("refund", `{"later":"tab"}`)
	o.review(a)
	o.signIn("bo")
	defer o.signIn("ana")
	o.comesToShow("another tab has signed in as someone else")
	o.shows("You decide as ana")
	o.press("approve")
	o.shows("opened as ana, and you are now bo")
	if votes := o.now(a).Votes; len(votes) != 0 {
		o.Errorf("recorded %+v", votes)
	}
}

func aCallThatDoesNotSucceed(o office) {
	o.signIn("cy") // who cannot read the log
	defer o.signIn("ana")
	for tool, want := range map[string]string{"fail": "The call ran and failed", "hang": "The call timed out. It may still have taken effect"} {
		o.review(o.hold(tool, `{}`))
		o.press("approve")
		o.comesToShow(want)
		o.has(".good")
		o.stopsPolling()
		o.fits(tool)
	}
}

func anApprovedCallThatIsRefused(o office) {
	approve := func(a approval.Approval, want string) {
		o.Helper()
		o.review(a)
		o.press("approve")
		o.comesToShow(want)
	}
	a := o.hold("change", `{"mark":"refused"}`)
	o.home.Run("pause")
	approve(a, "The call has not run. Changes are paused")
	o.eventually("the agent is refused", func() bool { return !o.now(a).Waiting })
	o.home.Run("resume")
	o.comesToShow("refused with paused, and is no longer waiting")

	first, second := o.hold("change", `{"once":1}`), o.hold("change", `{"once":2,"mark":"refused"}`)
	approve(first, "succeeded")
	approve(second, "The call has not run. The agent was refused with rate_limited")
	o.fits("limited")

	o.agent = o.newAgent("leaver")
	a = o.hold("change", `{"mark":"refused"}`)
	o.home.Run("keys", "revoke", o.keys["leaver"].ID)
	o.eventually("the agent is refused", func() bool { return !o.now(a).Waiting })
	approve(a, "The call has not run. The key that asked has been revoked")
	o.has(".good")
	if n := o.runsOf("refused"); n != 0 {
		o.Errorf("%d refused calls ran", n)
	}
}

func descriptionsAndWaiting(o office) {
	o.review(o.hold("refund", `{"amount":12000,"lines":[{"sku":"a"},{"sku":"b"}]}`))
	o.has("#help .prose", "Refunds an order. It cannot be <b>undone</b>.", "amount In cents", "lines[].sku Stock number")
	o.fits("pending", "The agent is waiting")
	o.review(o.hold("refund", `{"later":"gone"}`))
	o.shows("The agent is no longer waiting")
}

func twoOfARole(o office) {
	a := o.hold("change", `{"large":1,"mark":"two"}`)
	o.decide(o.byAPI("cy"), a, "approve", false, "needs 2 people with the role finance")
	o.decide(o.byForm("cy"), a, "approve", false, "needs 2 people with the role finance")
	o.decide(o.byCommand(), a, "approve", false, "--override")
	o.review(a)
	o.press("approve")
	o.fits("one-of-two", "Approved by ana. It still needs 1 person with the role finance", "large refunds")
	o.has("button:disabled", "Approve once")
	o.decide(o.byAPI("ana"), a, "approve", false, "you have approved it already")
	if o.runsOf("two") != 0 {
		o.Fatal("it ran with one approval")
	}
	o.decide(o.byAPI("bo"), a, "approve", true, `"state":"approved"`)
	o.comesToShow("Approved by ana and bo. The call ran and succeeded")
	o.fits("two-of-two", "still needs 1 person", "completes 2 people") // in the audit entries
}

func anOverride(o office) {
	a := o.hold("change", `{"large":1,"mark":"override"}`)
	o.decide(o.byCommand("--override"), a, "approve", true, "may run once")
	o.review(a)
	o.comesToShow("The call ran and succeeded")
	o.has("#details .tag", "override")
	if trail := string(o.home.Run("audit", "export")); strings.Count(trail, "override of 2 people with the role finance") != 1 {
		o.Errorf("the trail does not note the override:\n%s", trail)
	}
}

func races(o office) {
	ours := map[string]channel{"page": o.byForm("ana"), "API": o.byAPI("ana"), "command": o.byCommand()}
	theirs := map[string]channel{"page": o.byForm("bo"), "API": o.byAPI("bo")}
	for one, first := range ours {
		for other, second := range theirs {
			for _, decisions := range [][2]string{{"approve", "approve"}, {"approve", "deny"}, {"deny", "approve"}, {"deny", "deny"}} {
				race := fmt.Sprint(one, other, decisions)
				a := o.hold("refund", fmt.Sprintf(`{"later":%q}`, race))
				var counted [2]bool
				var told [2]string
				var both sync.WaitGroup
				for i, decide := range []channel{first, second} {
					both.Go(func() { counted[i], told[i] = decide(a, decisions[i]) })
				}
				both.Wait()
				votes, winner := o.now(a).Votes, slices.Index(counted[:], true)
				if len(votes) != 1 || counted[0] == counted[1] || votes[0].Approve != (decisions[winner] == "approve") {
					o.Fatalf("%s: counted %v, and recorded %+v", race, counted, votes)
				}
				if want := votes[0].Who() + " " + string(o.now(a).State) + " it"; !strings.Contains(told[1-winner], want) {
					o.Errorf("%s: the loser was not told %q, but %s", race, want, told[1-winner])
				}
			}
		}
	}
}

func aRenamedKey(o office) {
	a := o.hold("change", `{"mark":"renamed"}`)
	o.decide(o.byAPI("bo"), a, "approve", true, "")
	o.home.Run("keys", "rename", o.keys["bo"].ID, "dee")
	o.review(a)
	o.comesToShow("See the call")
	for _, path := range []string{"/approvals/" + a.ID, "/calls/" + a.Call, "/approvals"} {
		o.visit(path)
		o.shows("Approved by bo")
		o.lacks("dee")
	}
	if _, answer := o.api("ana", http.MethodGet, "/approvals/"+a.ID, ""); !strings.Contains(answer, `"name":"bo"`) {
		o.Errorf("the API has %s", answer)
	}
}
