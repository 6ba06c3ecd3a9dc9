package terragrunt

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	socketVariable = "WEFT_TERRAGRUNT_SOCKET"
	// programVariable holds the TF path that a workflow chose, and that the shim's has replaced.
	programVariable = "WEFT_TERRAGRUNT_PROGRAM"
	// ownShim is the name under which the shim stands for the unit's binary.
	ownShim = "terraform-of-unit"
	// maxRequest limits a call's arguments and environment, in bytes. No system allows a process as much.
	maxRequest = 16 << 20
)

// request is how the shim was called.
type request struct {
	Name string            `json:"name"`
	Dir  string            `json:"dir"`
	Args []string          `json:"args"`
	Env  map[string]string `json:"env"`
}

// reply has the shim become Program, if that is set, or else print and exit.
type reply struct {
	Program string            `json:"program,omitempty"`
	Env     map[string]string `json:"env,omitempty"`

	Stdout []byte `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

func outcome(err error) reply {
	if err != nil {
		return reply{Failed: true, Stderr: err.Error() + "\n"}
	}
	return reply{}
}

// Main returns at once, unless this process was started as the shim: then it never does.
func Main() {
	socket, name := os.Getenv(socketVariable), filepath.Base(os.Args[0])
	if socket == "" || !strings.HasPrefix(name, "terraform") && !strings.HasPrefix(name, "tofu") {
		return
	}
	if changesState(os.Args[1:]) {
		// Terraform gets the interrupt from its own launcher, and Terragrunt must wait to hear how it ends.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	answer, err := ask(socket, name)
	if err == nil && answer.Program != "" {
		err = become(answer)
	}
	if err != nil {
		answer = outcome(fmt.Errorf("run %s for the worker: %w", name, err))
	}
	_, _ = os.Stdout.Write(answer.Stdout)
	_, _ = os.Stderr.WriteString(answer.Stderr)
	if answer.Failed {
		os.Exit(1)
	}
	os.Exit(0)
}

func changesState(args []string) bool {
	return len(args) > 0 && slices.Contains([]string{"apply", "destroy", "import", "state"}, args[0])
}

func ask(socket, name string) (answer reply, err error) {
	call := request{Name: name, Args: os.Args[1:], Env: map[string]string{}}
	if call.Dir, err = os.Getwd(); err != nil {
		return reply{}, err
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		call.Env[name] = value
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(call); err != nil {
		return reply{}, err
	}
	err = json.NewDecoder(conn).Decode(&answer)
	return answer, err
}

func become(answer reply) error {
	var env []string
	for name, value := range answer.Env {
		env = append(env, name+"="+value)
	}
	return syscall.Exec(answer.Program, append([]string{answer.Program}, os.Args[1:]...), env)
}
