<?php

use App\Pages;
use Illuminate\Support\Facades\Route;

Route::get('/', [Pages::class, 'home']);
Route::get('/entries.json', [Pages::class, 'entries']);
Route::post('/login', [Pages::class, 'logIn']);
Route::post('/entries', [Pages::class, 'sign']);
