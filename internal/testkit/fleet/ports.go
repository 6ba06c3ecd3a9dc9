package fleet

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// Ports come from below the range that the system hands out by itself, so that
// no connection takes one before its process listens, or during a restart.
const firstPort, portCount = 15000, 15000

var (
	portOffset = rand.N(portCount) // keeps programs that run at once apart
	portsTried atomic.Int32
)

func freePort() (int, error) {
	for range portCount {
		port := firstPort + (portOffset+int(portsTried.Add(1)))%portCount
		if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free loopback port from %d to %d", firstPort, firstPort+portCount)
}
