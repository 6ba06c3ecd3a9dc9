package forge

import (
	"time"

	"github.com/terraweft/weft/protocol"
)

// Event is a webhook as the event stream stores it. It says what to look at;
// what is true is read from the forge when the event is handled.
type Event struct {
	ID    EventID     `json:"id"`
	Kind  EventKind   `json:"kind"`
	MR    protocol.MR `json:"mr"`
	Actor User        `json:"actor"`
	// Head and At are the merge request's head and time of change, as the webhook gave them.
	Head protocol.Commit `json:"head,omitempty"`
	At   time.Time       `json:"at,omitzero"`
	// Note and Text are set for a comment.
	Note NoteID `json:"note,omitempty"`
	Text string `json:"text,omitempty"`
}

// EventID is short, comes from what happened and not from the delivery, and is
// unique within a merge request. A resent webhook has the same one, and so has
// the same event from a group's hook and a project's hook.
type EventID string

// EventKind is what happened.
type EventKind string

// The kinds of event. Other edits, edited comments and Weft's own comments are no events.
const (
	EventOpened   EventKind = "opened"
	EventReopened EventKind = "reopened"
	EventChanged  EventKind = "changed" // pushed, retargeted, or no longer a draft
	EventEnded    EventKind = "ended"   // closed or merged
	// EventOverwritten is no webhook. A former leader sends it, since its last write may have landed after its successor's.
	EventOverwritten EventKind = "overwritten"
	EventCommented   EventKind = "commented"
)
