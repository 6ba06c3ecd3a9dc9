package checkout

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
)

// maxRead limits a file that is read into memory, in bytes.
const maxRead = 64 << 20

var errTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", maxRead>>20)

// objects reads any number of files from git through one process, which starts
// at the first read. It is not safe for concurrent use.
type objects struct {
	git git

	cmd     *exec.Cmd
	ask     io.WriteCloser
	answers *bufio.Reader
	stderr  bytes.Buffer
}

func (o *objects) read(ctx context.Context, id string) ([]byte, error) {
	data, err := o.exchange(ctx, id)
	if err == nil {
		return data, nil
	}
	o.close() // the rest of its answer is of no use
	if errors.Is(err, errTooLarge) {
		return nil, err
	}
	return nil, &gitError{command: "cat-file", stderr: o.git.complaint(o.stderr.String()), cause: err}
}

func (o *objects) exchange(ctx context.Context, id string) ([]byte, error) {
	if o.cmd == nil {
		if err := o.start(ctx); err != nil {
			return nil, err
		}
	}
	if _, err := io.WriteString(o.ask, id+"\n"); err != nil {
		return nil, err
	}
	header, err := o.answers.ReadString('\n')
	if err != nil {
		return nil, err
	}
	var size int64
	if _, err := fmt.Sscanf(header, "%d\n", &size); err != nil {
		return nil, fmt.Errorf("the object %s is missing", id)
	}
	if size > maxRead {
		return nil, errTooLarge
	}
	data := make([]byte, size+1) // a newline ends the answer
	_, err = io.ReadFull(o.answers, data)
	return data[:size], err
}

func (o *objects) start(ctx context.Context) error {
	cmd := o.git.command(ctx, "cat-file", "--batch=%(objectsize)")
	o.stderr.Reset()
	cmd.Stderr = &o.stderr
	ask, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	o.cmd, o.ask, o.answers = cmd, ask, bufio.NewReaderSize(answers, 64<<10)
	return nil
}

func (o *objects) close() {
	if o.cmd != nil {
		_ = o.cmd.Cancel() // it only reads, so how it ends does not matter
		_ = o.cmd.Wait()
		o.cmd = nil
	}
}
