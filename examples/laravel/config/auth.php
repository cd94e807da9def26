<?php

return [
    'defaults' => ['guard' => 'web'],
    'guards' => ['web' => ['driver' => 'session', 'provider' => 'guests']],
    'providers' => ['guests' => ['driver' => 'guests']],
];
