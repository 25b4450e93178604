unsigned short app_guarded_semaphore;
