package fakegitlab

// RunPipeline runs CI again for the same head, as the "Run pipeline" button
// does. The new pipelines have no statuses, and no webhook is sent.
func (mr *MR) RunPipeline() error {
	mr.server.mu.Lock()
	defer mr.server.mu.Unlock()
	return mr.server.startPipelines(mr.stored)
}
