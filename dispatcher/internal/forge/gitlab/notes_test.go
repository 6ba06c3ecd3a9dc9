package gitlab_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/terraweft/weft/dispatcher/internal/forge"
	"github.com/terraweft/weft/internal/testkit/fakegitlab"
)

func (w world) put(t *testing.T, id forge.NoteID, marker, body string) forge.Posted {
	t.Helper()
	posted, err := w.PutNote(t.Context(), w.mr.ID(), forge.Note{ID: id, Marker: marker, Body: body})
	must(t, err)
	return posted
}

func (w world) onlyNote(t *testing.T) fakegitlab.Note {
	t.Helper()
	notes := w.mr.BotNotes()
	if len(notes) != 1 {
		t.Fatalf("the bot has %d notes, want 1", len(notes))
	}
	return notes[0]
}

func TestANoteIsEditedInPlace(t *testing.T) {
	w := plainWorld(t)
	first := w.put(t, 0, "plan", "one")
	second := w.put(t, first.ID, "plan", "two")
	note := w.onlyNote(t)
	if note.Body != "<!-- weft:plan -->\ntwo" || !second.At.Equal(note.Updated) || !second.At.After(first.At) {
		t.Errorf("posted %+v, then %+v; stored %+v", first, second, note)
	}
	if want := fmt.Sprintf("%s/org/platform/infra/-/merge_requests/1#note_%d", w.server.URL, note.ID); second.URL != want {
		t.Errorf("the link is %s, want %s", second.URL, want)
	}
}

func TestALostReplyMakesNoSecondNote(t *testing.T) {
	w := plainWorld(t)
	w.failOnce(http.MethodPost, fakegitlab.Fault{Status: http.StatusBadGateway, Landed: true})
	if _, err := w.PutNote(t.Context(), w.mr.ID(), forge.Note{Marker: "plan", Body: "text\r\n"}); !transient(err) {
		t.Fatalf("got %v", err)
	}
	w.failOnce(http.MethodPut, fakegitlab.Fault{Status: http.StatusForbidden}) // an unchanged note needs no edit
	if posted := w.put(t, 0, "plan", "text\r\n"); !posted.At.Equal(w.onlyNote(t).Created) {
		t.Errorf("got %+v, want the time of the first write", posted)
	}
}

func TestANoteIsFoundPagesBackAndNotMistakenForACopy(t *testing.T) {
	w := plainWorld(t)
	own := w.put(t, 0, "plan", "one")
	w.put(t, 0, "plan-2", "quotes\n<!-- weft:plan -->\n")
	for range 250 {
		_, err := w.mr.Comment(fakegitlab.Outsider, "<!-- weft:plan -->\ncopy")
		must(t, err)
	}
	if got := w.put(t, 0, "plan", "two"); got.ID != own.ID || w.mr.BotNotes()[0].Body != "<!-- weft:plan -->\ntwo" {
		t.Errorf("wrote note %d, want %d", got.ID, own.ID)
	}
}

func TestADeletedNoteIsWrittenAnewOnce(t *testing.T) {
	w := plainWorld(t)
	gone := w.put(t, 0, "plan", "one")
	must(t, w.mr.DeleteComment(int64(gone.ID)))
	w.put(t, gone.ID, "plan", "two")
	if got := w.put(t, gone.ID, "plan", "three"); int64(got.ID) != w.onlyNote(t).ID {
		t.Errorf("got %+v", got)
	}
}

func TestTheLargestNoteFitsAndABadOneIsRefused(t *testing.T) {
	w := plainWorld(t)
	largest := strings.Repeat("x", w.Style().MaxNoteBytes)
	w.put(t, 0, strings.Repeat("m", 200), largest)
	for _, note := range []forge.Note{{Marker: "plan", Body: largest + "x"}, {Body: "text"}, {Marker: "a -->\n/close", Body: "text"}} {
		if _, err := w.PutNote(t.Context(), w.mr.ID(), note); !errors.Is(err, forge.ErrRefused) {
			t.Errorf("marker %q: got %v", note.Marker, err)
		}
	}
	w.onlyNote(t)
}

func TestAnEditDoesNotMoveTheTimeANoteWasWritten(t *testing.T) {
	w := plainWorld(t)
	id, err := w.mr.Comment(fakegitlab.Author, "weft plan")
	must(t, err)
	must(t, w.mr.EditComment(id, "weft apply"))
	if got, err := w.NoteWritten(t.Context(), w.mr.ID(), forge.NoteID(id)); err != nil || !got.Equal(w.mr.Notes()[0].Created) {
		t.Errorf("got %v, %v", got, err)
	}
	must(t, w.mr.DeleteComment(id))
	if _, err := w.NoteWritten(t.Context(), w.mr.ID(), forge.NoteID(id)); !errors.Is(err, forge.ErrNotFound) {
		t.Errorf("once deleted: got %v", err)
	}
}
