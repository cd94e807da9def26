<?php

// error_log() writes to brood's log.
return ['default' => 'server', 'channels' => ['server' => ['driver' => 'errorlog']]];
