tq_folder(optimizer)
tq_runs_once(tq_optimizer)
