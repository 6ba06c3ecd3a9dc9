package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terraweft/weft/internal/testkit/fakegitlab"
	"github.com/terraweft/weft/protocol"
)

var statusNames = []string{"weft/plan", "weft/apply"}

// mr is a merge request as one person uses it. It notes what that shows about locks.
type mr struct {
	*fakegitlab.MR
	c        *cluster
	file     string // its own in each project, so that no merge conflicts
	projects []string
	opened   time.Time
	commits  []protocol.Commit
	commands []Command
	rows     map[string]standing // at the last look
	unknowns int
}

// send aims the next webhook at either dispatcher, up or not. A failed one is never resent.
func (c *cluster) send(action func() error) error {
	c.GitLab.SetWebhook(c.dispatchers[rand.N(len(c.dispatchers))].URL + "/events")
	err := action()
	if _, lost := errors.AsType[*fakegitlab.DeliveryError](err); lost {
		c.lostWebhooks.Add(1)
		return nil
	}
	return err
}

func (c *cluster) open(projects ...string) (*mr, error) {
	m := &mr{c: c, file: fmt.Sprint("change_", c.serial.Add(1)), projects: projects, opened: time.Now(), rows: map[string]standing{}}
	head, err := c.GitLab.Commit(m.file, m.change())
	if err != nil {
		return nil, err
	}
	m.commits = append(m.commits, head)
	if err := c.send(func() (err error) { m.MR, err = c.GitLab.Open(m.file, fakegitlab.OpenOptions{}); return err }); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mrs = append(c.mrs, m)
	return m, nil
}

func (m *mr) change() fakegitlab.Change {
	files := map[string]string{}
	for _, project := range m.projects {
		files[project+"/"+m.file+".tf"] = fmt.Sprintf("resource \"terraform_data\" %q {\n  input = %d\n}\n", m.file, len(m.commits))
	}
	return fakegitlab.Change{Files: files}
}

func (m *mr) push() error {
	err := m.c.send(func() error { return m.Push(m.change()) })
	m.commits = append(m.commits, m.Head())
	return err
}

// newCommand makes a user for a command, by whom its answer is known.
func (m *mr) newCommand(text string) Command {
	command := Command{User: fmt.Sprint("author-", m.c.serial.Add(1)), Text: text}
	m.c.GitLab.SetMember(fakegitlab.Project, fakegitlab.User(command.User), fakegitlab.DeveloperAccess)
	m.commands = append(m.commands, command)
	return command
}

func (m *mr) write(command Command) error {
	_, err := m.Comment(fakegitlab.User(command.User), command.Text)
	return err
}

func (m *mr) say(text string) error {
	command := m.newCommand(text)
	return m.c.send(func() error { return m.write(command) })
}

// ask writes commands, and waits until all are answered.
func (m *mr) ask(ctx context.Context, texts ...string) error {
	for _, text := range texts {
		if err := m.say(text); err != nil {
			return err
		}
	}
	return m.await(ctx, "every command is answered", func() bool {
		return !slices.ContainsFunc(m.commands, func(command Command) bool { return m.answer(command) == "" })
	})
}

// giveUp is ask for a command that frees the projects' locks.
func (m *mr) giveUp(ctx context.Context, text string, projects ...string) error {
	written := time.Now()
	err := m.ask(ctx, text)
	m.note(Frees, text, written, projects...)
	return err
}

func (m *mr) await(ctx context.Context, what string, condition func() bool) error {
	if err := poll(ctx, patience, condition); err != nil {
		return fmt.Errorf("!%d: %w: %s\n%s", m.Number, err, what, m.transcript())
	}
	return nil
}

func (m *mr) notes() (bodies []string) {
	for _, note := range m.BotNotes() {
		bodies = append(bodies, note.Body)
	}
	return bodies
}

func (m *mr) noteStarting(prefix string) string {
	return append(NotesStarting(m.notes(), prefix), "")[0]
}

func (m *mr) answer(command Command) string { return m.noteStarting("@" + command.User + " ") }

// standing is what the plan comment says of a project.
type standing string

const (
	waiting   standing = "waiting"
	working   standing = "at work"
	ready     standing = "ready"
	applied   standing = "applied"
	empty     standing = "without changes"
	unknown   standing = "unknown"
	unplanned standing = "failed or not planned"
)

// rowPattern finds a project's only line, its row in a table, or its item in the list of those with no changes.
var rowPattern = regexp.MustCompile("(?m)^(?:[|-] )?`(\\w+)` [|·] ([^|·\n]*)")

func standingOf(status string) standing {
	for prefix, standing := range map[string]standing{
		"🔒": waiting, "⏳": working, "Ready": ready, "⚠️ Ready": ready, "✅": applied,
		"No changes": empty, "[log]": empty, "⚠️ Apply outcome unknown": unknown,
	} {
		if strings.HasPrefix(status, prefix) {
			return standing
		}
	}
	return unplanned
}

// look reads the plan comment.
func (m *mr) look() string {
	comment := m.noteStarting(CommentPrefix)
	for _, row := range rowPattern.FindAllStringSubmatch(comment, -1) {
		if project, now := row[1], standingOf(row[2]); now != m.rows[project] {
			m.rows[project] = now
			m.witness(project, now)
		}
	}
	return comment
}

// witness notes what a row proves. The comment may be old, so that was so at some time since the first plan.
func (m *mr) witness(project string, now standing) {
	switch now {
	case ready:
		act, since := Holds, m.opened
		if len(m.projects) > 1 {
			act = Borrows
		}
		if plans := m.c.runs(func(r Run) bool { return m.did(Plan)(r) && r.Project == project }); len(plans) > 0 {
			since = plans[0].Start
		}
		m.note(act, "shown as ready", since, project)
	case empty, unplanned:
		// The end has an event of its own, which says more about when it was.
		if m.State() == fakegitlab.Opened {
			m.note(Frees, "shown without a plan to apply", m.opened, project)
		}
	case unknown:
		m.unknowns++
	default:
	}
}

func (m *mr) note(act LockAct, why string, since time.Time, projects ...string) {
	m.c.mu.Lock()
	defer m.c.mu.Unlock()
	for _, project := range projects {
		m.c.locks = append(m.c.locks, LockEvent{project, m.Number, act, why, since, time.Now()})
	}
}

// in returns the projects that had one of the standings at the last look.
func (m *mr) in(standings ...standing) []string {
	return slices.DeleteFunc(slices.Clone(m.projects), func(p string) bool { return !slices.Contains(standings, m.rows[p]) })
}

func (m *mr) all(standings ...standing) bool { return len(m.in(standings...)) == len(m.projects) }

func (m *mr) did(step Step) func(Run) bool {
	return func(r Run) bool { return r.Step == step && r.MR == m.Number }
}

func (m *mr) green() bool {
	return !slices.ContainsFunc(statusNames, func(name string) bool { return m.Status(name).State != "success" })
}

func (m *mr) evidence() MR {
	found := MR{Number: m.Number, Merged: m.State() == fakegitlab.Merged, Commands: m.commands, Notes: m.notes()}
	for _, commit := range m.commits {
		for _, name := range statusNames {
			found.Statuses = append(found.Statuses, Status{commit.Short(), name, m.c.GitLab.CommitStatus(commit, name).State, commit == m.Head()})
		}
	}
	return found
}

func (m *mr) transcript() string {
	var text strings.Builder
	fmt.Fprintf(&text, "===== !%d, %s: %v\n", m.Number, m.State(), m.evidence().Statuses)
	for _, note := range m.Notes() {
		fmt.Fprintf(&text, "----- %s, %s to %s:\n%s\n", note.Author, note.Created.Format(time.StampMilli), note.Updated.Format(time.StampMilli), note.Body)
	}
	return text.String()
}

// ready opens a merge request, and waits for its plans.
func (c *cluster) ready(t *testing.T, projects ...string) *mr {
	t.Helper()
	m, err := c.open(projects...)
	must(t, err)
	m.reaches(t, ready)
	return m
}

func (m *mr) reaches(t *testing.T, want standing) {
	t.Helper()
	must(t, m.await(t.Context(), "every project is "+string(want), func() bool { m.look(); return m.all(want) }))
}

// started waits for a step to start.
func (m *mr) started(t *testing.T, step Step) Run {
	t.Helper()
	must(t, m.await(t.Context(), "a worker starts to "+string(step), func() bool { return len(m.c.runs(m.did(step))) > 0 }))
	return m.c.runs(m.did(step))[0]
}

// seeThrough applies and merges.
func (m *mr) seeThrough(t *testing.T) {
	t.Helper()
	must(t, (&person{mr: m}).work(t.Context()))
}
