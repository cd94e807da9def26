<?php

namespace App;

use Illuminate\Contracts\View\View;
use Illuminate\Http\{RedirectResponse, Request};
use Illuminate\Support\Facades\Auth;

final class Pages
{
    public function home(Request $request): View
    {
        return view('home', [
            'guest' => Auth::id(),
            'visits' => $request->session()->increment('visits'),
            'entries' => $this->entries($request),
        ]);
    }

    /** @return list<string> */
    public function entries(Request $request): array
    {
        return $request->session()->get('entries', []);
    }

    public function logIn(Request $request): RedirectResponse
    {
        Auth::attempt($request->validate(['name' => 'required|string|max:40']));
        return redirect('/');
    }

    public function sign(Request $request): RedirectResponse
    {
        abort_unless(Auth::check(), 403);
        $text = $request->validate(['text' => 'required|string', 'photo' => 'file'])['text'];
        if ($photo = $request->file('photo')) {
            $text .= " ({$photo->getClientOriginalName()}, {$photo->getSize()} bytes)";
        }
        $request->session()->push('entries', $text);
        return redirect('/');
    }
}
