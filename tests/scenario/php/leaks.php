<?php

// Routes for the Laravel example that leave state everywhere, and tell what they have found.

use Illuminate\Http\Request;
use Illuminate\Support\Facades\{Auth, Route};

Route::get('/leave', function (Request $request) {
    static $static;
    $found = [
        'left' => [$static, $GLOBALS['left'] ?? null, config('left'), view()->shared('left'),
                   getenv('LEFT') ?: null],
        'user' => Auth::id(),
        'session' => $request->session()->get('mark'),
        'token' => csrf_token(),
        'header' => $request->header('X-Mark'),
        'random' => mt_rand() . '.' . mt_rand(),
    ];
    $static = $GLOBALS['left'] = $mark = $request->query('mark');
    config(['left' => $mark]);
    view()->share('left', $mark);
    putenv("LEFT=$mark");
    $request->session()->put('mark', $mark);
    header("X-Left: $mark", false);
    return $found;
});

Route::get('/become-admin', function () {
    Auth::loginUsingId('admin');
    return csrf_token();
});
